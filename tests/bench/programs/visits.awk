# Makes, splits and tallies the lines of a web server's log.
BEGIN {
    state = 1
    for (i = 0; i < 600000; i++) {
        state = state * 48271 % 2147483647
        line = sprintf("host%d GET /shop/%d/item/%d %d", state % 5003, state % 97, state % 1009, state % 4000)
        split(line, fields, " ")
        gsub(/[0-9]+$/, "N", fields[3])
        bytes[fields[1], fields[3]] += fields[4]
    }
    for (key in bytes)
        total += length(key)
    print total
}
