#!/bin/sh
# Stands first on PATH as `go` and `cargo`. A test run is written to a report; any other call passes through.
program=${0##*/}
here=${0%/*}
rest=":$PATH:"
rest="${rest%%":$here:"*}:${rest#*":$here:"}"
rest=${rest#:}
PATH=${rest%:}

case "$program $1 $2" in
"go test "* | "cargo test "* | "cargo t "* | "cargo +"*" test") ;;
*) exec "$program" "$@" ;;
esac
[ -n "$HANDRAIL_REPORTS" ] || exec "$program" "$@"
report="$HANDRAIL_REPORTS/$$.$program"
unset HANDRAIL_REPORTS RUST_TEST_NOCAPTURE

option=-json
[ "$program" = cargo ] && option=--no-fail-fast
wants_json=
for word; do
    shift
    case "$program $word" in
    "go -json") wants_json=yes ;;
    "go -failfast" | "cargo --no-fail-fast") ;;
    # These hide the tests' names, or mix what tests print into the results.
    "cargo -q" | "cargo --quiet" | "cargo -v" | "cargo --verbose" | "cargo --nocapture" | "cargo --no-capture") ;;
    *" test" | "cargo t")
        set -- "$@" "$word" $option
        option=
        ;;
    *) set -- "$@" "$word" ;;
    esac
done

CARGO_TERM_QUIET=false CARGO_TERM_COLOR=never "$program" "$@" >>"$report" 2>&1
status=$?
[ -z "$wants_json" ] || grep '^{' "$report"
exit $status
