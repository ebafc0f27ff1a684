#!/bin/sh
# Stands in for your hook. Hermes sends the event as JSON on stdin, and reads a decision from stdout.
cat >/dev/null
echo '{}'
