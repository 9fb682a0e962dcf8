#!/usr/bin/env bash
# Checks the manual against the checkout and the command line. Each check prints what it finds wrong.
set -euo pipefail
export LC_ALL=C

regraft=$PWD/tools/regraft
server=$PWD/tools/server
cd "$(dirname "$(readlink -f README.md)")"
pages=(README.md docs/*.md)

# A page without its fenced blocks.
prose() { awk '/^ *```/ { inside = !inside; next } !inside' "$1"; }

# The anchors that GitHub gives a page's headings.
anchors() { prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }'; }

# Prints the lines of the file $1 that the file $2 lacks, each followed by $3.
lacking() { comm -23 <(sort -u "$1") <(sort -u "$2") | sed "s|\$| $3|"; }

check_links() {
  local page link file
  for page in "${pages[@]}"; do
    for link in $(prose "$page" | grep -oP '\]\(\K(?!https?:)[^)]+'); do
      file=$(dirname "$page")/${link%%#*}
      [[ $link != \#* ]] || file=$page
      if [[ ! -e $file ]]; then
        echo "$page links to $link, which does not exist"
      elif [[ $link == *\#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$file"); then
        echo "$page links to $link, but no heading has that anchor"
      fi
    done
  done
  lacking <(printf '%s\n' docs/*.md) <(grep -oP '^\| \[.*?\]\(\K[^)]+' README.md) \
    "is not in the README's table"
}

check_examples_are_taken() {
  local block
  awk -v out="$TEST_TMPDIR" -f tests/manual/extract.awk "${pages[@]}"
  for block in "$TEST_TMPDIR"/*.*; do
    grep -qwF "${block##*/}" tests/manual/*.cc tests/python/test_example.py tests/{server,spark}/*.py tests/wheels/run ||
      echo "no test takes the block ${block##*/}"
  done
}

flags() { grep -ohP '(?<![\w-])--[a-z][a-z0-9-]*(?![\w=-])' "$@"; }

check_flags() {
  local help command page
  for command in $("$regraft" --help | sed -n '/^SUBCOMMANDS/,$s/^  \([a-z]*\) .*/\1/p'); do
    help+=$("$regraft" "$command" --help)
  done
  lacking <(flags <<<"$help") <(flags docs/cli.md) "is in --help, but not in docs/cli.md"
  lacking <("$server" --help | flags | grep -vx -e --help -e --version) <(flags docs/server.md) \
    "is in the server's --help, but not in docs/server.md"
  local score
  score=$(grep -oP '"\K--[a-z0-9-]+' python/regraft/__main__.py)
  lacking <(echo "$score") <(flags docs/tables.md) "is in __main__.py, but not in docs/tables.md"
  # The flags of other programs that the prose names with no "=".
  help+=" $("$server" --help) $score --no-deps"
  for page in "${pages[@]}"; do
    [[ $page == docs/depending.md ]] ||
      lacking <(prose "$page" | flags) <(flags <<<"$help") "is in $page, but not in --help"
  done
}

shopt -s inherit_errexit
problems=$(
  check_links
  check_examples_are_taken
  check_flags
)
echo "$problems"
[[ -z $problems ]]
