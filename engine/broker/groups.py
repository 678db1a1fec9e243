"""Subscription groups (SubscriptionGroupManager). Each broker has its own table, and none is copied between masters."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.broker.topics import require_master
from engine.events.topics import GroupChange, GroupChanged
from engine.protocol import headers
from engine.protocol.bodies import GROUP_FIELDS_SINCE_5, DataVersion, GroupConfig, Groups
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.names import MAX_GROUP_LENGTH, READ, is_legal_name, is_system_group, require_few_queues
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class SubscriptionGroups:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.file = broker.environment.tables.groups
        stored = self.file.content
        self.table = {name: GroupConfig(name) for name in broker.profile.own_groups} | stored.subscription_group_table
        self.version = stored.data_version
        self.forbidden = dict(stored.forbidden_table or {}) if broker.profile.has_group_policies else {}
        broker.handlers |= {
            Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP: self.on_update,
            Request.DELETE_SUBSCRIPTIONGROUP: self.on_delete,
            Request.GET_ALL_SUBSCRIPTIONGROUP_CONFIG: lambda *_: success(body=self.content()),
        }

    def content(self) -> Groups:
        return Groups(dict(self.table), self.version, dict(self.forbidden) or None)

    def find(self, name: str) -> GroupConfig | None:
        if (group := self.table.get(name)) is None and self._may_create(name):
            group = self.table[name] = GroupConfig(name)
            self._changed(name, GroupChange.AUTO_CREATED)
        return group

    def _may_create(self, name: str) -> bool:
        is_allowed = self.broker.rules.creates_illegal_groups or (is_legal_name(name) and len(name) <= MAX_GROUP_LENGTH)
        return is_allowed and (self.broker.conf.auto_create_subscription_group or is_system_group(name))

    def _changed(self, name: str, change: GroupChange) -> None:
        self.version = DataVersion(self.version.counter + 1, self.broker.clock.now)
        self.file.save(self.content())
        self.broker.emit(GroupChanged(self.broker.name, name, change))

    def may_read(self, group: str, topic: str) -> bool:
        return group not in self.forbidden or not self.forbidden[group].get(topic, 0) & READ

    def set_readable(self, group: str, topic: str, readable: bool) -> None:
        """Allowing one topic allows all of the group's, and is not saved (updateForbiddenValue)."""
        if readable:
            self.forbidden.pop(group, None)
            self.broker.clock.touch()
        else:
            self.forbidden[group] = self.forbidden.get(group, {}) | {topic: READ}
            self._changed(group, GroupChange.UPDATED)

    def on_update(self, channel: Channel, request: Command) -> Command:
        self.update(replace(request.body_as(GroupConfig), **dict.fromkeys(GROUP_FIELDS_SINCE_5)))
        return success()

    def update(self, group: GroupConfig) -> None:
        require_master(self.broker)
        require_few_queues(group.retry_queue_nums)
        self.table[group.group_name] = group
        self._changed(group.group_name, GroupChange.UPDATED)

    def on_delete(self, channel: Channel, request: Command) -> Command:
        require_master(self.broker)
        header = request.header_as(headers.DeleteGroup)
        self.forbidden.pop(header.group_name, None)
        if self.table.pop(header.group_name, None):
            self._changed(header.group_name, GroupChange.DELETED)
        if header.clean_offset if self.broker.rules.reads_clean_offset else header.remove_offset:
            self.broker.offsets.forget(header.group_name)
        return success()

    def copy(self, master: Groups) -> None:
        if master.data_version != self.version:
            self.table, self.version = dict(master.subscription_group_table), master.data_version
            self.file.save(self.content())
            self.broker.clock.touch()
