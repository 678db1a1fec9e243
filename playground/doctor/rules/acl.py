"""plain_acl.yml: what it drops, and whom it lets past."""

import re
from collections.abc import Iterator
from dataclasses import replace

from engine.cluster.snapshot import AclView, Snapshot
from engine.conf.acl_lint import AclSlip
from playground.doctor import remedies
from playground.doctor.model import Cause, Finding, Fix, Severity, finding, fix, line
from playground.doctor.rules import rule
from playground.words import t

_RULES = {
    "misspelt": "acl_misread",
    "unknown": "acl_misread",
    "permission": "acl_misread",
    "duplicate": "acl_misread",
    "number": "acl_misread",
    "whitelist": "acl_bypass",
    "account_whitelist": "acl_bypass",
    "stock_secret": "acl_bypass",
}


def _remedy(acl: AclView, slip: AclSlip) -> Fix | None:
    if slip.mendable:
        return fix("acl_replace", [line("acl", "replace", slip.line, slip.text, slip.meant)], **slip._asdict())
    if slip.cause == "whitelist":
        kept = [other.text for other in acl.slips if other.cause == "whitelist" and other.text != slip.text]
        return fix("acl_unlist", [line("acl", "whitelist", *kept)], text=slip.text)
    if slip.cause == "account_whitelist":
        return fix("acl_unlist", [line("acl", "set", slip.account, "--whitelist", "")], text=slip.text)
    return None


def _is_narrow(snapshot: Snapshot, slip: AclSlip) -> bool:
    """Listing single hosts is how a master lets its slaves in. In the playground, one host is every client."""
    is_one_host = "whitelist" in slip.cause and not re.search(r"[*-]", slip.text)
    return is_one_host and not (snapshot.source == "playground" and "127.0.0.1" in slip.text.split(","))


@rule
def acl_slips(snapshot: Snapshot) -> Iterator[Finding]:
    configured = [broker for broker in snapshot.brokers if "conf" not in broker.unknown]
    guarded = [broker for broker in configured if broker.conf.says("aclEnable") == "true"]
    is_off = bool(configured) and not guarded
    for acl in snapshot.acls:
        for slip in acl.slips:
            severity: Severity = "info" if is_off or _is_narrow(snapshot, slip) else "warning"
            words = slip._asdict() | {"place": f"{acl.file}:{slip.line}"}
            at = Cause(
                t(f"findings.{_RULES[slip.cause]}.{slip.cause}.evidence", **words), acl.file, slip.line, slip.key
            )
            about = (acl.file, slip.cause, slip.account, slip.text)
            fixes = [_remedy(acl, slip)]
            found = finding(
                _RULES[slip.cause], severity, about, snapshot, None, fixes, variant=slip.cause, at=at, **words
            )
            causes = (*found.explanation.causes, *[Cause(t("findings.acl_is_off"))] * is_off)
            yield replace(found, explanation=replace(found.explanation, causes=causes))
    for broker in configured:
        if guarded and broker not in guarded and broker.cluster in {other.cluster for other in guarded}:
            switch = remedies.set_conf(broker, "aclEnable", "true", restart=True)
            node, other = broker.name, guarded[0].name
            yield finding(
                "acl_bypass", "warning", (node,), snapshot, broker, [switch], variant="off", node=node, other=other
            )
