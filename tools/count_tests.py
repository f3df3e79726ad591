"""Prints the totals of a JUnit file by test case, where meson's own summary counts programs."""

import sys
from xml.etree import ElementTree


def main() -> None:
    outcomes = [{child.tag for child in case}
                for case in ElementTree.parse(sys.argv[1]).iter("testcase")]
    failed = sum(bool(tags & {"failure", "error"}) for tags in outcomes)
    skipped = sum("skipped" in tags for tags in outcomes)
    print(f"{len(outcomes) - failed - skipped} passed, {failed} failed, {skipped} skipped")


if __name__ == "__main__":
    main()
