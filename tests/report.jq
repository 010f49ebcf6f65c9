# Questions that the tests ask of JSON reports.

# Of an array of records:
def events($event): map(select(.event == $event));
def leaks: [events("exit")[].leaks[]];
def lost_blocks: leaks | map(.blocks) | add // 0;
def lost_bytes: leaks | map(.bytes) | add // 0;
def faults: map(select(.event | IN("start", "exit", "live", "unchecked", "notice") | not));
# At least one process was checked, and none had a leak or a fault.
def clean: (events("exit") | length > 0) and leaks == [] and faults == [];

# Of a stack:
def functions: [.[]? | .function // ""];
def names($function): functions | any(contains($function));
def leads_to_main($function): names($function) and (functions | any(test("^(thread_)?main\\b")));
