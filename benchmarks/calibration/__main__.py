"""Print the calibration table: `python -m benchmarks.calibration [KIND …] [--seeds N]`."""

import argparse
import sys

from benchmarks.calibration.scoring import cases, kinds, scores


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", help=", ".join(kinds()))
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--only", default="", help="Run the cases whose names hold this text.")
    arguments = parser.parse_args()
    print("| Case | Figure | Truth | Bias | Standard error | Covered | Width |")
    print("|---|---|---|---|---|---|---|")
    failed = False
    for case in (case for kind in arguments.kinds or kinds() for case in cases(kind)):
        for each in scores(case, range(arguments.seeds)) if arguments.only in case.name else ():
            failed |= not each.holds
            print(
                f"| {case.name} | {each.figure} | {each.truth:.4g} | {each.bias:+.2g} | "
                f"{each.standard_error:.2g} | {each.coverage:.0%} | {each.width:.2f} |"
                f"{'' if each.holds else ' fails'}",
                flush=True,
            )
    sys.exit(failed)


main()
