#!/bin/sh
# Runs a command in the CPU time that nothing else wants.

if chrt --idle 0 true 2>/dev/null; then
    exec chrt --idle 0 "$@"
fi
exec nice -n 19 "$@"
