# Formats, splits and groups lines of a ledger.
random = Random.new(1)
total = 0
12.times do
  lines = Array.new(30_000) { |i| "#{i},account-#{random.rand(900)},#{'memo ' * (1 + random.rand(60))}" }
  groups = lines.map { |line| line.split(',') }.group_by { |fields| fields[1] }
  total += groups.sum { |_, rows| rows.map { |fields| fields[2].upcase }.uniq.join.size }
end
puts total
