"""Runs the command line as `python -m sharesmith`."""

import sys

from sharesmith._cli.main import main

sys.exit(main())
