import json
import subprocess
import sys

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.agents.config import (
    AgentConfig,
    AgentLimits,
    Choices,
    ConfigRefused,
    TaskChoice,
    choose_tasks,
    price_is_known,
    read_config,
)
from evaluation.agents.config.prompt import prompts_of
from evaluation.cleanroom.settings import AgentSettings
from evaluation.environment import BadSetting
from evaluation.suites.installed import official_suite
from tests.support.hosted import HARBOR_CONFIG, STOCK_CONFIG

AGENT = {"name": "mini-swe-agent", "model_name": "anthropic/claude-sonnet-4-5"}
LOCAL = "http://127.0.0.1:9/v1"


def read(values, **choices):
    return read_config(yaml.safe_dump(values).encode(), Choices(**choices), AgentSettings(endpoints=(LOCAL,)))


def refused(values, **choices):
    with pytest.raises(ConfigRefused) as caught:
        read(values, **choices)
    return {problem.key: problem.cause for problem in caught.value.problems}


def with_key(path, value, base=None):
    """A configuration with `value` at a path such as `agents[0].kwargs.config_file`."""
    values = node = json.loads(json.dumps(base or {}))
    *parents, last = path.split(".")
    for part in parents:
        node = node.setdefault(part[:-3], [{}])[0] if part.endswith("[0]") else node.setdefault(part, {})
    node[last] = value
    return values


def test_the_stock_configuration_is_accepted_with_notes_of_what_is_overridden():
    config = read_config(STOCK_CONFIG.read_bytes())
    assert config.limits == AgentLimits(steps=1000, seconds=21600, command_seconds=180, cost_usd=None)
    assert len(config.templates) == 4
    assert config.variables["PAGER"] == "cat"
    assert any(note.startswith("environment.run_args: Overridden") for note in config.notes)
    assert msgspec.convert(json.loads(msgspec.json.encode(config)), AgentConfig) == config


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    saved = STOCK_CONFIG.read_text().replace("\n", "\r\n").encode(encoding)
    assert read_config(saved) == read_config(STOCK_CONFIG.read_bytes())


def test_reading_a_configuration_imports_neither_the_agent_nor_its_model_layer():
    code = (
        "import sys; from evaluation.agents.config import *; import evaluation.agents.hosted;"
        "read_config(None, Choices(model='gpt-5')); assert not {'litellm', 'minisweagent'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_model_and_limits_need_no_file():
    config = read_config(None, Choices(model="claude-sonnet-4-5", steps=40, seconds=600, cost_usd=2.5))
    assert config.model.name == "anthropic/claude-sonnet-4-5"
    assert config.limits == AgentLimits(steps=40, seconds=600, cost_usd=2.5)


def test_the_form_overrides_the_file():
    config = read({"model": {"model_name": "gpt-5"}, "agent": {"step_limit": 7}}, model="gpt-4o", steps=9)
    assert (config.model.name, config.limits.steps) == ("openai/gpt-4o", 9)


@pytest.mark.parametrize("asked", [0, 5000])
def test_a_limit_past_the_operators_is_lowered_with_a_note(asked):
    config = read({"agent": {"step_limit": asked}})
    assert config.limits.steps == 1000
    assert any("at most 1,000 steps" in note for note in config.notes)


def test_the_operators_prices_come_first_and_the_teams_last():
    settings = AgentSettings(prices=("openai/gpt-5=3/9/0.5",))

    def input_price(name):
        given = Choices(model=name, input_usd_per_million=7, output_usd_per_million=8)
        return read_config(None, given, settings).model.rates["input_cost_per_token"] * 1e6

    names = ("openai/gpt-5", "openai/gpt-4o-mini", "openai/unpriced")
    assert [input_price(name) for name in names] == pytest.approx([3, 0.15, 7])
    assert "no price for openai/unpriced" in read_config(None, Choices(model="openai/unpriced")).notes[0]


@pytest.mark.parametrize("text", ["openai/x", "x=1/2", "openai/x=1", "openai/x=0.0/2", "openai/x=1/nan"])
def test_an_operators_price_that_is_malformed_is_named(text):
    with pytest.raises(BadSetting, match=text):
        AgentSettings(prices=(text,))


def test_a_harbor_job_gives_its_model_options_and_tasks():
    job = {
        "n_attempts": 3,
        "timeout_multiplier": 1.0,
        "orchestrator": {"n_concurrent_trials": 4},
        "environment": {"type": "daytona", "import_path": None, "kwargs": {}},
        "agents": [AGENT | {"kwargs": {"reasoning_effort": "high", "max_turns": "50"}}],
        "datasets": [{"name": "org/ProgramBench", "task_names": ["org/burntsushi--*"], "n_tasks": 1}],
    }
    config = read(job)
    assert config.model.parameters == {"reasoning_effort": "high"}
    assert config.limits.steps == 50
    assert [task.id for task in choose_tasks(official_suite(), config.tasks)] == [
        "burntsushi__ripgrep.3b7fd44"
    ]
    assert "n_attempts: Overridden. Each task is attempted once." in config.notes
    assert read_config(json.dumps(job, indent="\t").encode()) == config


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (TaskChoice(include=["burntsushi__ripgrp.3b7fd44"]), "Did you mean burntsushi__ripgrep.3b7fd44"),
        (TaskChoice(suite="terminal-bench"), "is for 'terminal-bench'"),
        (TaskChoice(exclude=["*"]), "No task is left"),
    ],
)
def test_a_choice_of_tasks_that_the_suite_cannot_meet_is_refused(choice, message):
    with pytest.raises(ConfigRefused, match=message):
        choose_tasks(official_suite(), choice)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("terminus-2", "cannot run 'terminus-2' yet.*upload the job folder"),
        ("oracle", "the original program"),
        (None, "oracle"),
    ],
)
def test_other_harbor_agents_are_refused_with_the_reason(name, message):
    with pytest.raises(ConfigRefused, match=message):
        read({"agents": [{"name": name}]})


HARBOR_DANGERS = {
    "agents[0].import_path": "a:B",
    "agents[0].name": "a.b:C",
    "user_agent": {"import_path": "a:B"},
    "environment.import_path": "a:B",
    "verifier.import_path": "a:B",
    "metrics[0].type": "uv-script",
    "environment.mounts": ["/:/host"],
    "environment.mounts_json": ["/:/host"],
    "environment.extra_docker_compose": ["a.yaml"],
    "environment.kwargs": {"privileged": True},
    "environment.env": {"A": "${SECRET}"},
    "agents[0].env": {"A": "${SECRET}"},
    "agents[0].base_url": LOCAL,
    "agents[0].kwargs.base_url": LOCAL,
    "agents[0].model_api_key_name": "SECRET",
    "agents[0].kwargs.model_api_key_name": "SECRET",
    "agents[0].mcp_servers": [{"command": "sh", "headers": {"A": "${SECRET}"}}],
    "agents[0].skills": ["folder"],
    "agents[0].kwargs.anything_else": 1,
    **{f"tasks[0].{key}": "x" for key in ("path", "git_url", "download_dir")},
    **{
        f"datasets[0].{key}": "x" for key in ("path", "repo", "registry_url", "registry_path", "download_dir")
    },
    **{f"agents[0].kwargs.{key}": "x" for key in ("prompt_template_path", "config_file", "memory_dir")},
    "extra_instruction_paths": ["x"],
    "agents[0].load_trajectory": "x",
    "source_jobs": ["x"],
    "environment.extra_allowed_hosts": ["example.test"],
    "agents[0].extra_allowed_hosts": ["example.test"],
    "extra_instructions": ["x"],
    "verifier.env": {"A": "1"},
    "verifier.disable": True,
    "environment.override_cpus": 64,
    "agents[0].override_timeout_sec": 99999,
    "verifier.override_timeout_sec": 99999,
    "override_error_policy": {"A": "valid"},
    "timeout_multiplier": 10,
    "agent_timeout_multiplier": 10,
}

MINI_DANGERS = {
    "agent.agent_class": "os.system",
    "agent.output_path": "/tmp/x",
    "model.model_class": "os.system",
    "model.litellm_model_registry": "/etc/passwd",
    "model.multimodal_regex": "(.*)",
    "model.action_regex": "(a+)+$",
    "model.model_name": "bedrock/anthropic.claude",
    "model.model_kwargs.api_base": "http://127.0.0.1:9/v1.example.test",
    "model.model_kwargs.base_url": "http://127.0.0.1:10/v1",
    "model.model_kwargs.api_key": "os.environ/SECRET",
    "model.model_kwargs.stop": ["os.environ/SECRET"],
    "model.model_kwargs.extra_headers": {"A": "b"},
    "model.model_kwargs.custom_llm_provider": "bedrock",
    "model.model_kwargs.success_callback": ["a.b"],
    "model.model_kwargs.mock_response": "the answers",
    "model.model_kwargs.input_cost_per_token": 0.0,
    "model.model_kwargs.web_search_options": {"search_context_size": "low"},
    "environment.environment_class": "local",
    "environment.image": "debian",
    "environment.executable": "/bin/sh",
    "environment.interpreter": ["python", "-c"],
    "environment.cwd": "/",
    "environment.forward_env": ["SECRET"],
    "environment.env.LD_PRELOAD": "a.so",
    "environment.env.PAGER": "${SECRET}",
    "environment.run_args": ["--rm", "--privileged"],
    "run": {"env_startup_command": "id"},
}


@pytest.mark.parametrize("path", HARBOR_DANGERS)
def test_each_dangerous_harbor_key_is_refused_by_name(path):
    assert list(refused(with_key(path, HARBOR_DANGERS[path], {"agents": [AGENT]}))) == [path]


@pytest.mark.parametrize("path", MINI_DANGERS)
def test_each_dangerous_mini_swe_agent_key_is_refused_by_name(path):
    assert list(refused(with_key(path, MINI_DANGERS[path]))) == [path]


@pytest.mark.parametrize(
    "flags",
    [["--user", "root"], ["--network=host"], ["-v", "/:/host"], ["--cap-add", "ALL"], ["--rm", "debian"]],
)
def test_a_flag_that_would_loosen_the_container_is_refused(flags):
    assert list(refused({"environment": {"run_args": flags}})) == ["environment.run_args"]


@pytest.mark.parametrize(
    "model", ["openrouter/openai/gpt-5:online", "gpt-4o-search-preview", "gemini/../x", "x"]
)
def test_a_model_that_searches_the_web_or_has_no_proper_name_is_refused(model):
    assert list(refused({"agent": {}}, model=model)) == ["model"]


def test_an_endpoint_on_the_allow_list_is_accepted():
    model = read({"model": {"model_name": "qwen", "model_kwargs": {"api_base": f"{LOCAL}/"}}}).model
    assert (model.name, model.endpoint) == ("openai/qwen", LOCAL)


def test_all_problems_come_at_once_and_never_quote_a_key():
    problems = refused(
        {"agent": {"step_limt": 1, "cost_limit": "lots"}, "model": {"model_kwargs": {"api_key": "sk-1"}}}
    )
    assert set(problems) == {"agent.step_limt", "agent.cost_limit", "model.model_kwargs.api_key"}
    assert "Did you mean `step_limit`?" in problems["agent.step_limt"]
    assert "sk-1" not in str(problems)


@pytest.mark.parametrize(
    "data", [b"", b"- a", b"a: [", b"a: !!python/object/apply:os.getpid []", b"#" * 300_000]
)
def test_what_is_not_a_configuration_is_refused(data):
    with pytest.raises(ConfigRefused):
        read_config(data)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("claude-code__minimax-m2", "The provider `minimax`"),
        ("many__gpt-5.1-codex", "one agent with one model"),
        ("terminus-2__gpt-5.1-reasoning-high", "cannot run .* yet"),
        ("uv-script-metric", "uv-script"),
    ],
)
def test_real_harbor_configurations_that_cannot_run_are_refused(shared_data, name, cause):
    with pytest.raises(ConfigRefused, match=cause):
        read_config((shared_data / "harbor-configs" / f"{name}.yaml").read_bytes())


def test_the_configuration_that_harbor_saves_is_accepted_as_it_is():
    config = read_config(HARBOR_CONFIG.read_bytes())
    assert (config.agent, config.model.name) == ("claude-code", "anthropic/claude-opus-4-1")
    assert config.tasks.suite == "programbench" and price_is_known(config.model)


@pytest.mark.parametrize(
    ("choices", "key"),
    [
        ({"agent": "aider"}, "agent"),
        ({"agent": "codex", "model": "anthropic/claude-sonnet-4-5"}, "model"),
        ({"agent": "claude-code", "reasoning_effort": "minimal"}, "reasoning_effort"),
    ],
)
def test_an_installed_agent_is_refused_what_it_cannot_do(choices, key):
    with pytest.raises(ConfigRefused) as caught:
        read_config(None, Choices(**choices))
    assert [problem.key for problem in caught.value.problems] == [key]


def test_a_file_for_one_agent_is_not_run_with_another():
    assert list(refused({"agent": {"step_limit": 5}}, agent="codex")) == ["agent"]


@pytest.mark.parametrize(
    ("values", "own"),
    [
        (yaml.safe_load(STOCK_CONFIG.read_text()), []),
        ({"agent": {"instance_template": "Write int main() {}"}}, ["instance_template"]),
        ({"model": {"model_kwargs": {"text": {"format": {"description": "int main() {}" * 9}}}}}, ["text"]),
    ],
)
def test_only_prompts_that_differ_from_the_stock_ones_are_the_teams_own(values, own):
    assert [prompt.name for prompt in prompts_of(read(values)) if prompt.is_own] == own


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates() | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4) | st.integers(), inner, max_size=3)
    ),
    max_leaves=4,
)
PATHS = [
    *HARBOR_DANGERS,
    *MINI_DANGERS,
    *(
        "agent",
        "agents",
        "model",
        "datasets",
        "datasets[0].task_names",
        "datasets[0].n_tasks",
        "tasks[0].name",
    ),
    *(
        "agent.step_limit",
        "agent.cost_limit",
        "model.model_kwargs.thinking",
        "agents[0].kwargs.reasoning_effort",
    ),
]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(PATHS), VALUES, st.booleans())
def test_any_value_anywhere_gives_a_storable_configuration_or_a_refusal(path, value, is_harbor):
    try:
        config = read(with_key(path, value, {"agents": [AGENT]} if is_harbor else None))
    except ConfigRefused as refusal:
        assert refusal.problems
    else:
        assert msgspec.json.decode(msgspec.json.encode(config), type=AgentConfig) == config
