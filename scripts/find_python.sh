#!/bin/sh
# Prints a Python that every extra supports: ChipWhisperer caps NumPy, and so Python at 3.12.
for python in ${PYTHON:+"$PYTHON"} python3 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' \
        2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo "make setup needs Python 3.11 or 3.12. Install one, or name it: make PYTHON=/path/to/python" >&2
echo "On a newer Python, 'pip install .' gives sharesmith without its extras." >&2
exit 2
