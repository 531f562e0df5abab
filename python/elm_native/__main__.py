"""`python -m elm_native`."""

import argparse

from ._demo import run_demo


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m elm_native")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="train on the bundled Satellite data, beside plain NumPy")
    parser.parse_args()
    run_demo()


if __name__ == "__main__":
    _main()
