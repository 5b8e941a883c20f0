"""What operators do on a bad day, for `Storm`.

Each disaster sends a batch in three parts. One that destroys a disk returns the screenings that
only that disk may have held.
"""

import threading
import time

from tests.operations.faults import wrong_clock


def replace_broker(storm, scored, waiting, later, go_back=None):
    site, sender = storm.deployment, storm.sender
    sender.send_all(scored)
    sender.results(scored)
    with storm.held_down(site.kafka), site.paused():
        sender.send_all(waiting)
        (go_back or site.kafka.replace_disk)()
    sender.send_all(later)
    return waiting


def restore_broker(storm, *parts):
    return replace_broker(storm, *parts, go_back=storm.deployment.kafka.copy_disk())


def delete_topic(storm, *parts):
    def delete():
        with storm.deployment.admin() as admin:
            admin.delete_topics([storm.deployment.topic])

    return replace_broker(storm, *parts, go_back=delete)


def restore_snapshot(storm, scored, waiting, later, go_back=None):
    site, sender = storm.deployment, storm.sender
    go_back = go_back or site.redis.copy_disk()
    sender.send_all(scored)
    sender.results(scored)
    time.sleep(25)  # by then their audio has been deleted
    with storm.held_down(site.redis), site.paused():
        sender.send_all(waiting)
        go_back()
    sender.send_all(later)
    time.sleep(25)  # and by then what is left of it has been queued again
    return scored


def restore_backup(storm, *parts):
    site = storm.deployment
    site.cli("backup", "backup")

    def go_back():
        site.redis.replace_disk()
        threading.Timer(10, site.cli, ["restore", "backup"]).start()

    return restore_snapshot(storm, *parts, go_back=go_back)


def fill_redis(storm, before, meanwhile, later):
    client = storm.deployment.redis.client
    with storm.deployment.paused():
        storm.sender.send_all(before)
        client.config_set("maxmemory", 1)
    threading.Timer(10, client.config_set, ["maxmemory", 0]).start()
    storm.sender.send_all(meanwhile + later)


def jump_clock(storm, *parts):
    """The supervisor restarts epivox two years ahead, three years behind, and then on time."""
    roles = storm.targets.keys() - {"kafka", "redis"}
    for days, part in zip((730, -1095, 0), parts, strict=True):
        for process in (one for role in roles for one in storm.targets[role]):
            process.env = process.env | wrong_clock(days)
            process.kill()
        if "redis" in storm.targets:  # else results would not be looked at again within the hour
            storm.deployment.redis.client.delete("epivox2:sweep")
        storm.sender.send_all(part)
        storm.sender.results(part)


def lose_primary(storm, before, meanwhile, later):
    """The primary dies while its replica lags."""
    redis = storm.deployment.redis
    storm.sender.send_all(before)
    with redis.replica.frozen():
        redis.hold_back_replica()
        storm.sender.send_all(meanwhile)
        redis.primary.kill()
    storm.sender.send_all(later)
    redis.await_failover()
    redis.restart_replica()
    redis.await_sentinel()
    storm.sender.results(meanwhile)


def switch_primary(storm, before, meanwhile, later):
    """Sentinel is told to fail over, so there are two primaries for a while."""
    redis = storm.deployment.redis
    storm.sender.send_all(before)
    redis.sentinel.client.execute_command("SENTINEL", "FAILOVER", "Site")
    storm.sender.send_all(meanwhile)
    redis.await_failover()
    storm.sender.send_all(later)
    redis.await_sentinel()


def lose_two_brokers(storm, before, meanwhile, later):
    """One broker is killed, and another is cut off until the first has taken its place."""
    killed, cut_off = storm.rng.sample(storm.targets["kafka"], 2)
    with storm.held_down(killed):
        killed.kill()
        storm.sender.send_all(before)
    with cut_off.frozen():
        storm.sender.send_all(meanwhile)
        storm.sender.results(meanwhile)
    storm.sender.send_all(later)


ON_ONE_MACHINE = [jump_clock]
WITHOUT_REPLICAS = [
    *(replace_broker, restore_broker, delete_topic),
    *(restore_snapshot, restore_backup, fill_redis, jump_clock),
]
WITH_REPLICAS = [lose_primary, switch_primary, lose_two_brokers]
