# For a Prometheus job, named space, that scrapes every node of one cluster.
groups:
  - name: tuplegrid
    rules:
      - alert: SpaceNodeDown
        expr: up{job="space"} == 0 or space_ready == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is down, or not caught up. Its log says why."}
      - alert: SpaceHasNoLeader
        expr: absent(space_raft_leader == 1)
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node leads, so no call is answered. Start a majority of the voters."}
      - alert: SpaceElectsOften
        expr: max(delta(space_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations: {summary: "Leaders keep changing. Look for a slow disk, a starved CPU or a lossy network."}
      - alert: SpaceFollowerLags
        expr: space_follower_lag_entries > 10000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.member }} is far behind the leader."}
      - alert: SpaceFollowerKeepsNeedingSnapshots
        expr: increase(space_snapshot_installs_total[30m]) > 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot keep up with the log. Raise --snapshot-bytes, or give it a faster disk."}
      - alert: SpaceDiskFilling
        expr: space_disk_free_bytes < 2 * space_quota_bytes
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} would lack room for its log and a snapshot if the space filled."}
      - alert: SpaceDiskFull
        expr: space_disk_full == 1
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.instance }} is full. Writes are refused while it leads."}
      - alert: SpaceNearQuota
        expr: max(space_used_bytes / (space_quota_bytes > 0)) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The space is over 80% of its quota. See what holds it with space quota."}
      - alert: SpaceCommitsSlowly
        expr: histogram_quantile(0.99, sum by (le) (rate(space_commit_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One commit in a hundred takes over 250 ms."}
