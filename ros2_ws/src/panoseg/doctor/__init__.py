"""`panoseg doctor`: each check gives one line, and each fault its fix."""

from panoseg.doctor import checks, self_test
from panoseg.doctor.finding import Finding
from panoseg.serving.faults import explain


def report(with_self_test: bool = False) -> bool:
    """Print plain text that can be pasted into a bug report. Returns whether nothing failed."""
    healthy = True
    for name, check in {**checks.CHECKS, **(self_test.CHECKS if with_self_test else {})}.items():
        try:
            for finding in check():
                healthy &= _show(name, finding)
        except Exception as error:  # a broken install is what this command is for
            healthy &= _show(name, Finding("FAIL", explain(error)))
    return healthy


def _show(name: str, finding: Finding) -> bool:
    print(f"{finding.grade:<5} {name:<9} {finding.text}", flush=True)
    if finding.fix:
        print(f"{'':<15} fix: {finding.fix}")
    return finding.grade != "FAIL"
