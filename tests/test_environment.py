from dataclasses import dataclass

import pytest

from evaluation.environment import BadSetting, from_environment


@dataclass(frozen=True)
class Example:
    size: int = 1
    share: float = 0.5
    on: bool = False
    hosts: tuple[str, ...] = ()


def test_each_field_takes_the_type_of_its_default(monkeypatch):
    for name, text in {"SIZE": "2 GiB", "ON": "Yes", "HOSTS": "a, b,", "SHARE": ""}.items():
        monkeypatch.setenv(f"CLEANROOM_X_{name}", text)
    assert from_environment(Example, "X_") == Example(size=2 << 30, share=0.5, on=True, hosts=("a", "b"))


@pytest.mark.parametrize(
    ("name", "text"), [("SIZE", "2GB"), ("SIZE", "-1"), ("SHARE", "nan"), ("ON", "maybe")]
)
def test_a_malformed_value_is_refused_by_name(monkeypatch, name, text):
    monkeypatch.setenv(f"CLEANROOM_X_{name}", text)
    with pytest.raises(BadSetting, match=f"CLEANROOM_X_{name}"):
        from_environment(Example, "X_")
