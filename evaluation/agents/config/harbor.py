"""Reads a Harbor job or trial configuration that names an agent which the server can run."""

from evaluation.agents.config.section import (
    CONTAINER,
    HOST_CODE,
    HOST_FILES,
    HOST_SECRETS,
    OUTSIDE_CODE,
    RULES,
    ConfigSection,
    is_storable,
)
from evaluation.agents.config.types import AGENT_NAMES, Draft, TaskChoice

_MULTIPLIERS = (
    *("timeout_multiplier", "agent_timeout_multiplier", "verifier_timeout_multiplier"),
    *("agent_setup_timeout_multiplier", "environment_build_timeout_multiplier"),
)
_OVERRIDES = (
    *("override_cpus", "override_gpus", "override_memory_mb", "override_storage_mb", "override_tpu"),
    *("override_timeout_sec", "override_setup_timeout_sec", "override_error_policy", "max_timeout_sec"),
)
_DANGEROUS = {
    **dict.fromkeys(("import_path", "user_agent"), HOST_CODE),
    **dict.fromkeys(("mounts", "mounts_json", "extra_docker_compose", "kwargs"), CONTAINER),
    **dict.fromkeys(("env", "base_url", "api_base", "model_api_key_name", "api_key"), HOST_SECRETS),
    **dict.fromkeys(("mcp_servers", "skills", "path", "git_url", "repo"), OUTSIDE_CODE),
    **dict.fromkeys(("registry", "registry_url", "registry_path"), OUTSIDE_CODE),
    **dict.fromkeys(("extra_instruction_paths", "load_trajectory", "source_jobs"), HOST_FILES),
    **dict.fromkeys(("prompt_template_path", "config_file", "memory_dir"), HOST_FILES),
    **dict.fromkeys(("download_dir", "resume_trajectory"), HOST_FILES),
    **dict.fromkeys(("install_only", "model_api_format", "skip_model_parsing"), RULES),
    **dict.fromkeys(("extra_allowed_hosts", "extra_instructions", "disable", *_OVERRIDES), RULES),
}
_CONTAINER_OPTIONS = (
    *("force_build", "delete", "stream", "suppress_override_warnings"),
    *("cpu_enforcement_policy", "memory_enforcement_policy"),
)
_SCHEDULING = "The server schedules and retries the work."
_TOP_KEYS = {"agents", "datasets", "tasks", "orchestrator", "metrics", "verifier", "n_attempts", "jobs_dir"}
_NAMES = ", ".join(f"`{name}`" for name in AGENT_NAMES)
_LOGS = "The server keeps the workspace and the trajectory."
_ORACLE = "`oracle` submits the original program itself, so it is never run."


def is_harbor(values: dict[object, object]) -> bool:
    agent = values.get("agent")
    names_agent = isinstance(agent, dict) and bool(agent.keys() & {"name", "import_path"})
    return names_agent or bool(values.keys() & {*_TOP_KEYS, "job_name"})


def read_harbor(top: ConfigSection) -> Draft:
    draft = Draft()
    agents = top.sections("agents")
    if "agent" in top.unread():
        agents.append(top.section("agent"))
    if not agents:
        top.refuse("agents", f"Name one of {_NAMES} here. Harbor's default is `oracle`. {_ORACLE}")
    elif len(agents) > 1:
        top.refuse("agents", "An entry is one agent with one model. Send a configuration for each.")
    for agent in agents:
        _read_agent(agent, draft)
    draft.tasks = _read_tasks(top)
    if (top.get("n_attempts", int) or 1) > 1:
        top.note("n_attempts", "Overridden. Each task is attempted once.")
    for key in _MULTIPLIERS:
        if top.get(key, float) not in (None, 1):
            top.refuse(key, f"Remove this key. {RULES}")
    top.ignore("n_concurrent_trials", "retry", "quiet", "debug", because=_SCHEDULING)
    top.ignore("job_name", "jobs_dir", "trial_name", "trials_dir", because="The server stores the results.")
    top.ignore("skip_credential_checks", because="The first call checks the key.")
    if top.get("schema_version", int) not in (None, 1):
        top.refuse("schema_version", "The server reads only version 1.")
    orchestrator = top.section("orchestrator")
    orchestrator.ignore("type", "n_concurrent_trials", "retry", "quiet", because=_SCHEDULING)
    orchestrator.finish(_DANGEROUS)
    environment = top.section("environment")
    if ":" in (kind := environment.get("type", str) or ""):
        environment.refuse("type", f"This is an import path. {HOST_CODE}")
    elif kind:
        environment.note("type", "Overridden. The agent runs in the server's cleanroom.")
    environment.ignore(*_CONTAINER_OPTIONS, because="The server manages the container.")
    environment.finish(_DANGEROUS)
    verifier = top.section("verifier")
    verifier.ignore("include_logs", "exclude_logs", because=_LOGS)
    verifier.finish(_DANGEROUS)
    for metric in top.sections("metrics"):
        _read_metric(metric)
    top.finish(_DANGEROUS | {"artifacts": _LOGS})
    return draft


def _read_agent(agent: ConfigSection, draft: Draft) -> None:
    name = (agent.get("name", str) or "oracle").strip().lower()
    if ":" in name:
        agent.refuse("name", f"A name with `:` is an import path. {HOST_CODE}")
    elif name == "oracle":
        agent.refuse("name", f"{_ORACLE} It is also Harbor's default. Name one of {_NAMES}.")
    elif name in AGENT_NAMES:
        draft.agent = name
    else:
        agent.refuse(
            "name",
            f"The server cannot run {name[:40]!r} yet, only {_NAMES}. "
            "Run it with Harbor yourself, and upload the job folder.",
        )
    draft.model, draft.model_key = agent.get("model_name", str) or "", agent.path("model_name")
    options = agent.section("kwargs")
    if effort := options.get("reasoning_effort", str):
        draft.parameters["reasoning_effort"] = effort
    if max_tokens := options.get("max_tokens", int):
        draft.parameters["max_tokens"] = max_tokens
    draft.steps = options.get("max_turns", int)
    budget = options.get("max_budget_usd", float)  # Claude Code's name for it
    draft.cost_usd = options.get("cost_limit", float) or budget
    options.ignore("version", because="The server runs its own release, which the trajectory records.")
    options.finish(_DANGEROUS)
    agent.ignore("n_concurrent", "concurrency_group", because=_SCHEDULING)
    agent.ignore("include_logs", "exclude_logs", because=_LOGS)
    agent.finish(_DANGEROUS)


def _read_metric(metric: ConfigSection) -> None:
    if metric.choice("type", ("mean", "sum", "min", "max"), "A `uv-script` would run code on the server."):
        metric.note("type", "Ignored. The server's own scoring rule applies.")
    metric.finish({"kwargs": HOST_CODE})


def _read_tasks(top: ConfigSection) -> TaskChoice:
    named = []
    for task in top.sections("tasks"):
        named.append(task.get("name", str) or "")
        task.ignore("ref", "overwrite", "source", because="The server uses its own copy of each task.")
        task.finish(_DANGEROUS | {"git_commit_id": OUTSIDE_CODE})
    choice = TaskChoice(include=named)
    datasets = top.sections("datasets")
    if len(datasets) + bool(named) > 1:
        top.refuse("datasets", "An entry is for one suite. Give one data set, or else a list of tasks.")
    for dataset in datasets:
        choice = TaskChoice(
            suite=(dataset.get("name", str) or "").rpartition("/")[2].partition("@")[0].strip().lower(),
            include=dataset.texts("task_names"),
            exclude=dataset.texts("exclude_task_names"),
            first=dataset.get("n_tasks", int),
        )
        dataset.ignore("ref", "version", "overwrite", because="The server uses its own copy of the suite.")
        dataset.finish(_DANGEROUS)
    if not is_storable("".join([choice.suite, *choice.include, *choice.exclude])):
        top.refuse("datasets", "A name holds a character that is not text.")
    return choice
