# Prints what is wrong with one case's reports, or nothing. tests/cases/run explains the variables.
include "report";

def aborted: $status == 128 + 6;
def faulted_on_guard_page: $strategy == "guard" and $status == 128 + 11;
# An escaped pointer may never be used, so the program goes on.
def ended_as_due: if $kind == "escape" then $status == 0 else aborted or faulted_on_guard_page end;
def lacks_history:
    ($history | split(",") | index($strategy)) and $kind != "invalid-free" and
    ((.allocated | leads_to_main("make_block") | not) or
     ($kind | IN("double-free", "write-after-free", "use-after-free")) and (.freed | leads_to_main("first_free") | not));
def check_stacks: select($in != "" and (any(leads_to_main($in)) | not)) | "no stack leads from \($in) to main";

if length == 0 then "no report (exit status \($status))"
elif $kind | IN("clean", "leak") then
    [last] |
    if $status != 0 or .[0].event != "exit" then "exit status \($status), event \(.[0].event)"
    elif [lost_blocks, lost_bytes] != [$blocks, $bytes] then "reported \(lost_blocks) blocks, \(lost_bytes) bytes"
    else leaks | map(.stack) | check_stacks
    end
else
    (faults | last) // last |
    if .event != $kind or (ended_as_due | not) then "exit status \($status), event \(.event)"
    elif lacks_history then "the allocation or the first free is missing"
    else [.stack] | check_stacks
    end
end
