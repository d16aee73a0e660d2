"""How the names of tests and tasks are matched."""


def canonical_test_name(full_name: str) -> str:
    """`<branch>/<name>` without the leading `eval.`, which depends on where pytest was started."""
    branch, slash, name = full_name.partition("/")
    return f"{branch}{slash}{name[5:]}" if name.startswith("eval.") else full_name


def canonical_task_id(name: str) -> str:
    """A task id from any letter case, from Harbor's `org/a--b`, or from an image's `org/a_1776_b:tag`."""
    bare = name.strip().rpartition("/")[2].partition(":")[0]
    return bare.lower().replace("--", "__").replace("_1776_", "__")
