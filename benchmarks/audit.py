"""Measures the audit's verdicts on planted faults, and on real answers that a legal expert has ranked."""

import time
from collections import Counter
from functools import cache

from audit_cases import KINDS, audit_cases, real_answers
from common import machine, parser, print_table, remembered

from attrirank import Auditor
from attrirank.auditing.result import VERDICTS
from attrirank.config.settings import AUDIT_JUDGE
from attrirank.config.stages import STAGES
from attrirank.models import hardware


@cache
def auditor(judge, dtype):
    hardware.reuse_freed_memory()
    return Auditor(judge=judge, dtype=dtype)


def row(options, name, questions):
    """The share of the questions' sentences that get each verdict."""

    def audit():
        loaded, started = auditor(options.judge, options.dtype), time.process_time()
        verdicts = [finding.verdict for found in loaded.audit_many(questions) for finding in found.findings]
        return verdicts, time.process_time() - started

    verdicts, seconds = remembered(options, [options.judge, options.part, name, STAGES["audit"].version], audit)
    counts = Counter(verdicts)
    shares = (f"{counts[verdict] / len(verdicts):.1%}" for verdict in VERDICTS)
    return [name, len(verdicts), *shares, f"{len(verdicts) / seconds:.1f}"]


def planted(options):
    cases = list(audit_cases(options.data, options.part))
    for kind, right in KINDS.items():
        yield row(options, f"{kind} ({right})", [question for name, question in cases if name == kind])


def real(options):
    answers = list(real_answers(options.data, options.part))
    for name, wanted in (("the expert's best of four", 1), ("the expert's worst of four", 4)):
        yield row(options, name, [question for rank, question in answers if rank == wanted])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("checks", nargs="*", default=["planted", "real"], help="planted, real")
    arguments.add_argument("--judge", default=AUDIT_JUDGE)
    arguments.add_argument("--part", choices=["choose", "report"], default="report")
    options = arguments.parse_args()
    print(f"{machine()}, {options.dtype}, {options.judge}")
    for name, rows in (("planted", planted), ("real", real)):
        if name in options.checks:
            print_table([name.capitalize(), "Sentences", *VERDICTS, "Sentences a CPU second"], rows(options))


if __name__ == "__main__":
    main()
