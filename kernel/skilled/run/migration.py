"""Reading the manifest of a run of format 1, which named neither its plan nor its arms."""

from skilled.contract.report import FORMAT_VERSION, WITH_SKILL, WITHOUT_SKILL, ArmRecord, Fingerprints, Report, Role
from skilled.contract.slots import arm_and_repeat
from skilled.contract.totals import model_name
from skilled.plugin.documents import Document
from skilled.plugin.plan import Manifest

FORMAT_1_SKILLS = "skills.tar"
"""Format 1's one archive, with the Skills of the reported trials."""
_PLAN_BY_CHOICE = {"against": "against", "regrade_of": "regrade", "reuse_days": "reuse_baseline"}
_ARMS: list[dict[str, Role]] = [
    {WITH_SKILL: "candidate"},
    {WITH_SKILL: "candidate", WITHOUT_SKILL: "baseline"},
    {"new": "candidate", "old": "reference"},
]


def read_manifest(document: Document) -> Manifest:
    """A manifest of any format, as one of today's."""
    if not (isinstance(document.data, dict) and document.data.get("format_version") == 1):
        return document.read(Manifest)
    document.data |= {"format_version": FORMAT_VERSION, "plan": "every_case"}
    manifest = document.read(Manifest)
    manifest.plan = next((plan for key, plan in _PLAN_BY_CHOICE.items() if key in manifest.choices), manifest.plan)
    if source := manifest.choices.pop("regrade_of", None):
        manifest.source = str(source)
    reported = {arm_and_repeat(slot)[0] for _, slot in manifest.reported}
    roles = next((arms for arms in _ARMS if reported <= arms.keys()), {})
    manifest.header.arms = [_arm(name, role, manifest.header) for name, role in roles.items()]
    manifest.header.format_version = FORMAT_VERSION
    return manifest


def _arm(name: str, role: Role, header: Report) -> ArmRecord:
    known = header.fingerprints or Fingerprints()
    skill = known.skill if role == "candidate" else {}
    return ArmRecord(
        id=name,
        role=role,
        engine=header.engine_name,
        model=model_name(header.requested_configuration) or None,
        requested_configuration=header.requested_configuration,
        applied_configuration=header.applied_configuration,
        fingerprints=known.model_copy(update={"skill": skill, "cases": {}, "checks": {}}),
    )
