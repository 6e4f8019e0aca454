// Package storage keeps samples and their rollups in Badger.
//
// A sample that is ahead of the clock never replaces a capacity that its node has reported.
//
// A deletion works on one day of 32 nodes at a time, and writes wait meanwhile. It deletes an OOM kill with the samples that report it.
// Once a day's samples have expired, only its latest kill is known, so deleting that one reveals no earlier one.
//
// An OOM kill that was deleted comes back while a pod's status still shows it. A node whose whole history was deleted is forgotten.
//
// A day expires only when both the clock and the server's own running time say that it is old enough. So history stays longer by the time
// for which the server was stopped.
//
// # Files
//
//   - FORMAT holds the line "headroom store, format 4".
//   - WITNESS holds the last commit's number (8 bytes) and its CRC-32 (4 bytes). Without it, Badger would mistake a damaged log for a short
//     one.
//   - badger/ is a Badger v4 database.
//   - cache/ holds files that are made from the database, and are made again if they are missing, damaged or out of date.
//
// # Keys
//
// A key is a tag byte, followed by big-endian 32-bit numbers and NUL-terminated names. Days and hours count from the Unix epoch. Every
// commit writes the key 0x00, and WITNESS holds its version.
//
// A day's generation rises each time that its samples expire. The highest possible generation holds rollups that came without samples. A
// segment is a block of one node's samples, a bucket is the 5 minutes of one rollup, and a stay is the time of one pod on one node.
//
// These are the tags, each with the rest of its key and its value:
//
//   - a (day, fingerprint): the shift in seconds that import --end-now gave this data.
//   - b (day, node, second of the day): the bound for the hour from then, and its risks.
//   - c (day, generation, node, series number): a container's identity, requests, limits and restarts. Series 0 is the node.
//   - d (day): generation, time of the last arrival, whether its segments are packed.
//   - e (day, node, time): a decision, as the API's message. The time is 64 bits of nanoseconds, inverted so that the newest comes first.
//   - f (name): a baseline or a price list that the savings are valued by, as JSON.
//   - g (day, namespace, workload, generation): the workload's rollups over all nodes.
//   - h (hour): no value. It says that the hour's rows have changed since they were pooled into g.
//   - i (day, namespace, pod, time, node): no value. It is an index of the decisions about a pod.
//   - j (ID): a deletion that was carried out, as JSON.
//   - k (name): the setting cluster, retention or ages, as JSON. Ages are the time that has really passed since each day ended.
//   - l (name): a share plan's spec, as JSON.
//   - m (name): the time up to which catching up or sending has come.
//   - n (node): capacity, allocatable, labels.
//   - o (a 64-bit number, day, generation, node): a copy of a segment that has yet to reach VictoriaMetrics.
//   - p (day, node): the first bucket whose rollup is out of date.
//   - q: the latest assessment, as the API's message.
//   - r (day, generation, node, last time, first time, level, sequence): a segment of samples.
//   - s (day): the day's savings, as JSON.
//   - t (day, generation, node): when samples last came over 5 minutes late, and the earliest of those.
//   - u (day, node, generation): the node's rollups, its pods' stays, and the time of its last sample as a whole node.
//   - v (day, generation, hour, node): one row for each workload on the node, with that hour of its rollups.
//   - w (day, namespace, workload, node, generation): the rollups of a batch workload's replicas on that node. The container named NUL is
//     their total, in millicore-seconds and MiB-seconds.
//   - x (ID): an exclusion's start, end, node, namespace, workload and reason.
//   - y (day, the tag g or u): a random value, which each commit to that day's keys of that tag replaces. Those of b count as u's.
//     The cache goes by it.
//
// An hour's rows (v) are pooled in memory until 10 minutes after its end, so that a refresh rewrites one key for each node and none for a
// workload.
//
// # Values
//
// A value's first byte is 0 if the rest is plain, 1 if it is a zstd frame, and 2 for a dense segment. The first two hold varints and
// length-prefixed strings, in the order in which storage/internal/chunk writes them.
//
// A segment has one column for each series and kind. The kinds are the three resources, the times of samples without usage, a kill's age
// subtracted from 2³¹−1, the limit at that kill, CPU periods, and throttled periods. Times are stored as changes in spacing, and are left
// out if they equal the previous column's. In a plain segment, such a column has a short head: one number for its series and kind.
//
// Each write adds a plain segment for each node and day, with values as differences. After about 300 writes, and again 15 minutes after the
// day ends, these are merged into dense segments. There, an arithmetic coder writes each value's distance from a moving mean. It learns the
// odds from the recent values and from the value an hour before.
//
// # Backups
//
// A backup starts with the line "headroom backup, format 4". Each frame has two 32-bit lengths, a key and a value as above, and a CRC-32C.
// The first frame has the key S, and lists the days with history and the retention as JSON. The key Y ends a node's whole day, Z ends a
// part of one, and an empty key ends the backup.
//
// # Format 3
//
// Format 3 lacks the keys f, j, k, y and S, the totals in w, the last four kinds of columns, and the short head of a column.
// It also lacks the limits, kills, restarts and throttling at the end of c and u.
package storage
