#!/bin/sh
# Prints a Python of version 3.11 or later: the one in $PYTHON, if that is set.
if [ -n "${PYTHON:-}" ]; then
    set -- "$PYTHON"
else
    set -- python3 python3.14 python3.13 python3.12 python3.11
fi
for python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        echo "$python"
        exit 0
    fi
done
echo "sharesmith needs Python 3.11 or later, and $1 is absent or older." >&2
echo "Install one, or name it: make PYTHON=/path/to/python" >&2
exit 2
