# Reduces compare's samples to medians, against the first allocator. Prints a line for each workload and allocator:
#     GROUP WORKLOAD ALLOCATOR TIME-RATIO MEMORY-RATIO SPREAD TIME UNIT KIB
# The spread is half the range of the times, over their median. A failure's ratios are 0. Each group ends with its
# geometric mean, as the workload "geomean".

function remember(list, value) {
    if (!((list, value) in seen)) {
        seen[list, value]
        order[list, ++count[list]] = value
    }
}

# Also leaves the values in `sorted`.
function median(values, key,    n, i, j) {
    n = runs[key]
    for (i = 1; i <= n; i++) {
        for (j = i; j > 1 && sorted[j - 1] > values[key, i]; j--)
            sorted[j] = sorted[j - 1]
        sorted[j] = values[key, i]
    }
    return (sorted[int((n + 1) / 2)] + sorted[int(n / 2) + 1]) / 2
}

function print_workload(group, name,    a, label, key, time, kib, base_time, base_kib) {
    for (a = 1; a <= count["allocators"]; a++) {
        label = order["allocators", a]
        key = name SUBSEP label
        if (key in failed || a > 1 && !base_time) {
            failed[group, label]
            print group, name, label, 0, 0, 0, 0, "-", 0
            continue
        }
        kib = median(kibs, key)
        time = median(times, key)
        if (a == 1) {
            base_time = time
            base_kib = kib
        }
        log_time[group, label] += log(time / base_time)
        log_kib[group, label] += log(kib / base_kib)
        print group, name, label, time / base_time, kib / base_kib, (sorted[runs[key]] - sorted[1]) / 2 / time,
            time, unit[name], kib
    }
}

function print_mean(group,    a, key) {
    for (a = 1; a <= count["allocators"]; a++) {
        key = group SUBSEP order["allocators", a]
        print group, "geomean", order["allocators", a], key in failed ? 0 : exp(log_time[key] / count[group]),
            key in failed ? 0 : exp(log_kib[key] / count[group])
    }
}

{
    remember("groups", $1)
    remember($1, $2)
    remember("allocators", $3)
}
$4 == "FAIL" { failed[$2, $3] }
$4 != "FAIL" {
    times[$2, $3, ++runs[$2, $3]] = $4 + 0
    kibs[$2, $3, runs[$2, $3]] = $6 + 0
    unit[$2] = $5
}

END {
    for (g = 1; g <= count["groups"]; g++) {
        group = order["groups", g]
        for (w = 1; w <= count[group]; w++)
            print_workload(group, order[group, w])
        if (count[group] > 1)
            print_mean(group)
    }
}
