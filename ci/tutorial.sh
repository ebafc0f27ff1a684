#!/usr/bin/env bash
# Follows a page of the manual in an empty folder, as a reader would. The default is the tutorial.
# `hermes-sim` and `pytest` come from the PATH.
#
# - A block whose first line is `# NAME.EXTENSION` is saved as that file.
# - In a `console` block, each line after `$ ` is run. It must exit with 0, unless it ends in
#   `# exits with N`. The lines below it must be among those that it printed, in that order, and
#   `...` in them stands for any text.
set -euo pipefail
page=$(realpath "${1:-$(dirname "$0")/../docs/tutorial.md}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/reader"
cd "$scratch/reader"

fail() {
  cat "$scratch/output" >&2
  echo "$page:$number: $1" >&2
  exit 1
}

run_command() {
  local wanted=0 status=0
  if [[ $1 =~ \#\ exits\ with\ ([0-9]+)$ ]]; then wanted=${BASH_REMATCH[1]}; fi
  echo "\$ $1"
  eval "$1" </dev/null >"$scratch/output" 2>&1 || status=$?
  ((status == wanted)) || fail "the command exited with $status, not $wanted"
  mapfile -t unread <"$scratch/output"
  commands=$((commands + 1))
}

find_line() {
  local pattern index
  if [[ $1 =~ ^\ *(\.\.\.)?$ ]]; then return; fi
  pattern=$(sed -e 's/[][\\.*^$+?(){}|]/\\&/g' -e 's/\\\.\\\.\\\./.*/g' <<<"$1")
  for index in "${!unread[@]}"; do
    if [[ ${unread[index]} =~ ^$pattern\ *$ ]]; then
      unread=("${unread[@]:index+1}")
      return
    fi
  done
  fail "the command did not print: $1"
}

mapfile -t lines <"$page"
block=none file='' number=0 commands=0 unread=()
for line in "${lines[@]}"; do
  number=$((number + 1))
  case $block:$line in
    'none:```console') block=console ;;
    'none:```'*)
      block=other
      if [[ ${lines[number]} =~ ^#\ ([^ ]+\.[a-z]+)$ ]]; then
        block=file file=${BASH_REMATCH[1]}
        mkdir -p "$(dirname "$file")"
        : >"$file"
      fi
      ;;
    'console:```' | 'file:```' | 'other:```') block=none ;;
    'console:$ '*) run_command "${line:2}" ;;
    console:*) find_line "$line" ;;
    file:*) printf '%s\n' "$line" >>"$file" ;;
  esac
done
if ((commands == 0)); then
  echo "$page has no commands" >&2
  exit 1
fi
