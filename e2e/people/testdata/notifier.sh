#!/bin/sh
# Stands for notify-send and osascript.
printf '%s\n' "$@" END >>"$NOTIFIER_LOG"
