"""Flags steps that seem to break the cleanroom's rules.

Commands are parsed and followed through a model of the shell and the files (`shell`, `programs`,
`files`); `lookup`, `wrapping` and `analysis` each judge one rule. Scripts start programs and programs
start scripts, so these modules import one another by module, never by name.
"""

from .auditor import audit
from .rules import RULES, Finding

__all__ = ["RULES", "Finding", "audit"]
