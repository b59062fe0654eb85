"""The `kafka-import` command. The program replaces this process, so signals and the exit status are its own."""

import os
import sys

from kafka_import._files import PROGRAM


def main() -> None:
    os.execv(PROGRAM, [PROGRAM.name, *sys.argv[1:]])


if __name__ == "__main__":
    main()
