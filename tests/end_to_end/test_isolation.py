from support.plugins import install_plugin


def test_a_baseline_is_refused_without_isolation_and_the_ways_forward_are_named(project):
    project.suite(project.python_agent("answer('hi')"), benchmark={"enabled": True})
    project.case("a")
    assert "bubblewrap, docker" in project.run(expect=1).err
    assert project.calls() == []
    project.run("--no-baseline", expect=0)


def test_a_baseline_is_refused_for_an_agent_outside_the_sandbox(project):
    project.suite(
        {"name": "remote", "custom": {"http": {"url": "http://127.0.0.1:9/"}}},
        sandbox="docker",
        environment={"image": "x"},
    )
    project.case("a")
    assert "outside the sandbox" in project.run("--baseline", expect=1).err


def test_claiming_isolation_is_not_enough(project):
    sandbox = """
        from skilled_plugins.sandboxes.none import NoSandbox
        class Plugin(NoSandbox):
            isolated = True
    """
    install_plugin(project, "sandboxes", "boastful", sandbox)
    project.suite(project.python_agent("answer()"), sandbox="boastful")
    project.case("a")
    err = project.run("--baseline", expect=1).err
    for seen in (
        "skilled-canary-",
        "evals/eval.yaml",
        "greeter-workspace/skilled-run-",
        "SKILL.md",
        "workspace/canary-",
    ):
        assert seen in err
    assert project.calls() == []


def test_a_fixture_that_holds_the_skill_is_refused_in_a_baseline(project):
    project.suite()
    project.case("a", context={"files": {"docs/notes.md": (project.root / "SKILL.md").read_text()}})
    assert "a copy of the Skill" in project.run("--baseline", expect=1).err
