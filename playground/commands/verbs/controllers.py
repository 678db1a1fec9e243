"""Adding the controller, changing controller.properties, and showing what it knows."""

import itertools
from collections.abc import Mapping

from engine.cluster.cluster import Cluster
from engine.conf.controller import DEFAULTS, FIRST_PORT, ControllerConf, first_values, taken_as
from engine.conf.keys import KEYS as BROKER_KEYS
from engine.home.plan import CONTROLLER
from engine.runtime.node import LOOPBACK
from engine.snapshot.controllers import ReplicaSetView
from playground.language import kinds
from playground.language.catalogue import Needs, Result, Settings, arg, command
from playground.session.lookup import require_controller_started, require_free, require_member
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.tables import outline
from playground.text.words import t


def _check(settings: Mapping[str, str]) -> None:
    for key, text in settings.items():
        if key not in DEFAULTS:
            if key in BROKER_KEYS:
                raise Problem(t("controller.broker_key", key=key))
            raise unknown("controller.unknown_setting", key, DEFAULTS)
        is_switch = isinstance(DEFAULTS[key], bool)
        if taken_as(key, text) is None or (is_switch and text.lower() not in ("true", "false")):
            raise Problem(t("controller.not_switch" if is_switch else "controller.not_number", key=key, word=text))


def _first_values(cluster: Cluster) -> dict[str, str]:
    taken = cluster.addresses_in_use()
    return first_values(next(at for port in itertools.count(FIRST_PORT) if (at := f"{LOOPBACK}:{port}") not in taken))


def address_for(cluster: Cluster, settings: Mapping[str, str]) -> str:
    """The controllerAddr that brokers will need, once `provide` has been given these settings."""
    _check(settings)
    present = cluster.controllers.conf().values() if cluster.controllers.plans else _first_values(cluster)
    conf = ControllerConf().with_values(present | dict(settings))
    if mistake := conf.mistake():
        raise Problem(t("errors.did_not_start", name=CONTROLLER, message=mistake[1]))
    return ";".join(conf.peers.values())


def provide(cluster: Cluster, settings: Mapping[str, str]) -> None:
    """A controller with these settings. One that is there already stays as it runs."""
    if cluster.controllers.plans:
        cluster.controllers.set(settings)
    else:
        require_free(cluster, CONTROLLER)
        header = "".join(f"# {line}\n" for line in t("controller.conf_header").splitlines())
        cluster.controllers.set(_first_values(cluster) | dict(settings), header.encode())
    require_controller_started(cluster)


@command("controller add", settings=Settings(tuple(DEFAULTS), _check), needs=Needs.FAULTS, in_labs=True)
async def controller_add(session: Session, settings: dict[str, str]) -> Result:
    require_free(session.cluster, CONTROLLER)
    address = address_for(session.cluster, settings)
    provide(session.cluster, settings)
    return Result({"name": CONTROLLER, "address": address}, t("controller.added", address=address))


@command("controller set", settings=Settings(tuple(DEFAULTS), _check, required=True), in_labs=True)
async def controller_set(session: Session, settings: dict[str, str]) -> Result:
    controllers = session.cluster.controllers
    if not controllers.plans:
        raise Problem(t("controller.none"))
    controllers.set(settings)
    effects = {key: controllers.effect_of(key) for key in settings}
    lines = (
        t("results.conf_set", key=key, value=settings[key], effect=t(f"app.effect.{effects[key]}")) for key in effects
    )
    return Result({"effects": effects}, "\n".join(lines))


def _set_data(known: ReplicaSetView) -> dict[str, object]:
    return {
        "master": known.master,
        "epoch": known.epoch,
        "inSync": known.in_sync,
        "syncStateSetEpoch": known.set_epoch,
        "alive": known.alive,
        "ids": {member.node: member.broker_id for member in known.members},
    }


@command(
    "show controller",
    arg("name", kinds.CONTROLLER, CONTROLLER),
    changes=False,
    needs=Needs.FAULTS,
    in_labs=True,
    in_goals=True,
)
async def show_controller(session: Session, name: str) -> Result:
    require_member(session.cluster.controllers, name)
    view = session.cluster.controllers.view(name)
    data = {
        "state": view.state,
        "address": view.address,
        "enableElectUncleanMaster": view.conf.enable_elect_unclean_master,
        "brokers": {broker_name: _set_data(known) for broker_name, known in view.sets.items()},
        "failure": view.failure.message if view.failure else None,
    }
    return Result(data, outline(data))
