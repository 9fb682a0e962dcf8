# Usage: awk -v out=FOLDER -f extract.awk PAGE...
#
# Writes each fenced block that opens with "```LANGUAGE NAME" to a file of that name. The #include
# lines of all C++ blocks go to includes.inc instead, so that a block may stand inside a function.
# Only `fusion` keeps its own, since it is a whole file.
# Fails on a block that has neither a name nor "untested: REASON".

BEGIN {
  extension["cpp"] = "inc"
  extension["python"] = "py"
}

function fail(problem) {
  print FILENAME ":" FNR ": " problem >"/dev/stderr"
  failed = 1
}

# tests/consumer builds that page's examples.
FILENAME ~ /depending\.md$/ { next }

/^ *(```|~~~)/ {
  inside = !inside
  file = ""
  if (!inside || ($2 == "untested:" && NF > 2)) next
  if (NF != 2 || $2 !~ /^[a-z_]+$/) {
    fail("after the block's language, give a name for a test to take it by, or 'untested: REASON'")
    next
  }
  language = substr($1, 4)
  file = out "/" $2 "." (language in extension ? extension[language] : language)
  if (taken[file]++) fail("another block is named " $2)
  if (language == "cpp") print "#line " FNR + 1 " \"" FILENAME "\"" >file
  next
}

file && language == "cpp" && file !~ /\/fusion\.inc$/ && /^#include/ {
  if (!included[$0]++) print >(out "/includes.inc")
  $0 = ""
}

file { print >file }

END { exit failed }
