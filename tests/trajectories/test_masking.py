import json
from pathlib import Path

import pytest

from evaluation.trajectories import mask_chunks, mask_file, mask_text, read_trajectory
from tests.support.trajectories import KEY, claude_call, codex_item, lines, mini, saved

RANDOM = "a1B2c3D4e5F6g7H8i9J0" * 2


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"export K={KEY};", "export K=[masked];"),
        (rf'"line\n{KEY}"', r'"line\n[masked]"'),
        (f"ghp_{RANDOM} hf_{RANDOM} AIza{RANDOM}", "[masked] [masked] [masked]"),
        ("AKIA" + "A1B2" * 4, "[masked]"),
        (f"Authorization: Bearer {RANDOM}", "Authorization: Bearer [masked]"),
        (f"Authorization: Token {RANDOM}", "Authorization: Token [masked]"),
        ("MISTRAL_API_KEY=plainlettersonly", "MISTRAL_API_KEY=[masked]"),
        (f"api_key: '{RANDOM}'", "api_key: '[masked]'"),
        (f"https://host/?token={RANDOM}&a=1", "https://host/?token=[masked]&a=1"),
        (f"https://git:{RANDOM}@host/a", "https://git:[masked]@host/a"),
        (
            f"-----BEGIN PRIVATE KEY-----\n{RANDOM * 2}\n-----END",
            "-----BEGIN PRIVATE KEY-----[masked]-----END",
        ),
        ("cd /home/jdoe/runs; ls /Users/j.doe.", "cd /home/user/runs; ls /Users/user."),
        ("file:///home/jdoe PATH=/bin:/home/jdoe", "file:///home/user PATH=/bin:/home/user"),
        (r"C:\Users\jdoe\runs", r"C:\Users\user\runs"),
    ],
)
def test_keys_and_home_folders_are_masked(text, masked):
    assert mask_text(text) == masked
    assert mask_text(masked) == masked


@pytest.mark.parametrize("secret", ["abc1", "pw", "hunter!"])
@pytest.mark.parametrize(
    "form",
    [
        "PASSWORD=@@ ./run",
        "HOME=/root\nPGPASSWORD=@@\nTERM=xterm",
        "export DB_PASS='@@'; CLIENT_SECRET=\"@@\" GITHUB_TOKEN=@@ MY_API_KEY=@@",
        "tool --password @@ --db-password=@@ --api-key '@@'",
        "git clone https://user:@@@host/a redis://:@@@host https://host/?password=@@&a=1",
        "curl -s -u user:@@ localhost; curl --user 'user:@@' localhost",
        "curl -H 'Authorization: Bearer @@' -H \"authorization: Basic @@\" -H 'X-Api-Key: @@'",
        "machine host login me password @@",
        "machine host\n  login me\n  password @@\n",
        '{"user": "me", "password": "@@", "api_key": "@@", "Authorization": "Bearer @@"}',
        r"{\"dbPassword\":\"@@\"}",
        "db:\n  password: @@\n  client_secret: '@@'\n  api_key: @@\n",
        "+  password: @@\n-password: @@",
        "sshpass -p @@ ssh host; mysql -u root -p@@ db",
    ],
)
def test_a_short_secret_is_masked_where_its_name_or_place_shows_it(form, secret):
    masked = form.replace("@@", "[masked]")
    assert mask_text(form.replace("@@", secret)) == mask_text(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "struct A {\n    password: String,\n}\nclass A:\n    password: str\n    api_key: Optional[str]\n",
        "--password PASSWORD, --password <pw>, --password string, or the --password option",
        'PASSWORD=$1 PASS=0 PWD=/tmp EOF_TOKEN=3; curl -u "$U:$P" -H "Authorization: Bearer $T"',
        'login(password=given); f"https://{user}:{pw}@host"; input("Password: "); sort -u a:b',
        "cd /home/agent/.cargo && ls /root /workspace /home/$USER /home/user/docs",
        'import "example.org/home/widgets"; src/home/page.js',
        "task-runner-with-a-very-long-name disk-usage-analyser-2000-edition sk-folding-cube-child-element",
        "let token = next_token_from_stream(&mut lexer); password = read_password_from_tty()",
        'OPENAI_API_KEY=os.environ.get("OPENAI_API_KEY")',
        '{"key": "0123456789abcdef0123456789abcdef", "token": "LeftParenthesis"}',
        "const KEY: u64 = 0x9e3779b97f4a7c15; token = lexer.utf8_to_utf16_token",
        "auth_token = base64.b64encode(auth_value)",
        'HEADER_ACCESS_TOKEN = "X-Some-Access-Token"',
        "curl http://user:password@localhost:8080/",
    ],
)
def test_sandbox_paths_and_source_code_are_left_alone(text):
    assert mask_text(text) == text


def test_real_source_code_is_left_alone():
    for path in Path(json.__file__).parents[1].glob("[s-t]*.py"):
        source = path.read_text()
        assert mask_text(source) == source, path


def masked_copy(data, tmp_path):
    (tmp_path / "in").write_bytes(data)
    mask_file(tmp_path / "in", tmp_path / "out")
    return (tmp_path / "out").read_bytes()


def test_a_file_with_nothing_to_hide_keeps_its_bytes(tmp_path):
    data = saved(mini("printf '\\\\n\"é' > /home/agent/a", config={"max_tokens": 5, "api_key": None}))
    assert masked_copy(data, tmp_path) == data


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_masked_file_is_valid_and_has_the_same_commands(encoding, tmp_path):
    config = {"model": {"model_kwargs": {"api_key": "short"}}, "output_path": "/home/jdoe/run.json"}
    data = saved(mini(("env", f'A="{KEY}"\n{KEY}\\', 0), config=config))

    document = json.loads(masked_copy(data.decode().encode(encoding), tmp_path))

    assert document["info"]["config"] == {
        "model": {"model_kwargs": {"api_key": "[masked]"}},
        "output_path": "/home/user/run.json",
    }
    ((_, action),) = read_trajectory(tmp_path / "out").actions()
    assert (action.command, action.output) == ("env", 'A="[masked]"\n[masked]\\')


def test_escapes_nested_json_and_damaged_lines_hide_nothing(tmp_path):
    nested = codex_item("function_call", arguments=json.dumps({"cmd": f"a\n{KEY}\n/home/jdoe"}))
    escaped = b'{"a": "\\u0073' + KEY[1:].encode() + b'", "b": "\\/home\\/jdoe"}\n'
    masked = masked_copy(f'stray " {KEY}\n'.encode() + lines(nested) + escaped + f'"{KEY}'.encode(), tmp_path)
    assert KEY[5:].encode() not in masked
    assert b"jdoe" not in masked


def test_a_claude_code_project_folder_does_not_give_the_home_away():
    assert (
        mask_text("/home/jdoe/.claude/projects/-home-jdoe-work/a")
        == "/home/user/.claude/projects/-home-user-work/a"
    )


def test_where_the_chunks_are_cut_makes_no_difference():
    text = lines(claude_call("Bash", {"command": f'"\\{KEY}', "password": "x"}, cwd="/Users/jdoe")).decode()
    whole = "".join(mask_chunks([text]))
    assert whole.count("[masked]") == 2
    assert all("".join(mask_chunks([text[:cut], text[cut:]])) == whole for cut in range(len(text)))
