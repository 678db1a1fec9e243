"""The lab that shows each rule's fault happening."""

from playground.doctor.model import Finding

LABS = {
    "auto-create-one-broker": ("auto_create_spread", "partial_topic"),
    "no-route-info": (
        "template_needs_restart",
        "no_name_server",
        "name_servers_differ",
        "wrong_name_server",
        "container_name_server",
    ),
    "stale-tbw102": ("stale_template",),
    "poisoned-tbw102": ("poisoned_template", "template_still_routed"),
    "unread-queues": ("unread_queues",),
    "idle-consumers": ("idle_consumer",),
    "topic-perm": ("perm_blocks", "broker_perm"),
    "shrink-queues": ("stranded_messages", "unwritten_queues"),
    "forgotten-groups": ("missing_group", "consume_disabled", "broadcast_disabled"),
    "two-subscriptions": ("mixed_subscriptions", "skipped_messages"),
    "duplicate-client-id": ("shared_client_id",),
    "killed-and-frozen": ("silent_broker",),
    "hung-message": ("group_stuck",),
    "pop-and-pull": ("hung_popper",),
    "invisible-time": ("unacknowledged",),
    "dead-letters": ("dead_letters", "group_failing"),
    "inside-the-commitlog": ("split_store", "topic_lost"),
    "full-disk": ("disk_full", "expiring_unconsumed"),
    "read-from-slave": (
        "lone_sync_master",
        "sync_master_not_waiting",
        "orphaned_slave",
        "diverged_slave",
        "pair_differs",
    ),
    "leader-dies": ("electing", "member_missing"),
    "no-quorum": ("no_quorum", "two_members"),
    "two-masters": ("two_masters", "controller_can_lose", "controller_cut_off"),
    "acl": ("acl_misread", "acl_bypass", "slave_locked_out"),
    "broker-busy": ("disk_stalled",),
    "docker-address": ("unusable_address", "unreachable_address", "vip_port_closed", "container_address"),
    "trailing-space": ("misread_line", "needs_restart"),
}
_BY_RULE = {rule: lab for lab, rules in LABS.items() for rule in rules}


def lab_for(finding: Finding) -> str | None:
    return _BY_RULE.get(finding.rule)
