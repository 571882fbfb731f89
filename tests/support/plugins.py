"""A stranger's plugin package, installed for one project."""

import textwrap

PLUGIN_PREFIX = "stranger_"


def install_plugin(project, kind, name, code, attribute="Plugin"):
    site, module = project.base / "site", f"{PLUGIN_PREFIX}{kind}_{name}"
    (info := site / f"{module}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[skilled.{kind}]\n{name} = {module}:{attribute}\n")
    (site / f"{module}.py").write_text(textwrap.dedent(code))
    project.env["PYTHONPATH"] = str(site)
