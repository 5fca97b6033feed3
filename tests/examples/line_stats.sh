#!/usr/bin/env bash
# line_stats.sh PROGRAM: text counts the same however it was saved, and the second run compiles nothing.
set -euo pipefail
program=$1 file=$(mktemp)
trap 'rm -f "$file"' EXIT

# expect STATUS TEXT WORDS: for a file of TEXT, with printf's escapes, the output holds WORDS.
expect() {
  local status=0
  printf %b "$2" >"$file"
  output=$("$program" "$file" 2>&1) || status=$?
  [[ $status == "$1" && $output == *"$3"* ]] && return
  printf 'For %s, expected status %s and "%s", but got %s and:\n%s\n' "$2" "$1" "$3" $status "$output"
  exit 1
}

for text in 'a b\n\nna\xc3\xafve\n' 'a b\n\nna\xc3\xafve' 'a b\r\n\r\nna\xc3\xafve\r\n' \
  'a b\r\rna\xc3\xafve\r' '\xef\xbb\xbfa b\r\n\nna\xc3\xafve'; do
  expect 0 "$text" "3 lines, 8 characters, 3 words"
done
expect 0 '' "0 lines, 0 characters, 0 words"
expect 0 '\xef\xbb\xbf' "0 lines, 0 characters, 0 words"
expect 0 '\n' "sm_90: read from the cache"
[[ $output != *compiled* ]]
expect 1 '\xff\xfea\0' "save it as UTF-8"
KSTITCH_CACHE=off expect 0 'a' "1 lines, 1 characters, 1 words"
