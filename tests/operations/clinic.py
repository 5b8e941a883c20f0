"""A device that sends numbered screenings, each with a sound of its own."""

import time

import httpx

from tests.support.builders import hiss, variant
from tests.support.deployments import bearer
from tests.support.programs import eventually


class Clinic:
    def __init__(self, deployment, name):
        self.deployment, self.name = deployment, name
        self.token, self.codes = deployment.add_device(name, name), {}

    def post(self, number, **fields):
        return self.deployment.post(self.token, variant(hiss(0.2), number), **fields)

    def send(self, numbers, **fields):
        """Send each until it is accepted, as the docs ask."""
        for number in numbers:
            deadline = time.monotonic() + 120
            while (reply := self.post(number, id=str(number), **fields)).status_code != 202:
                assert (reply.status_code, time.monotonic() < deadline) == (503, True), reply.text
                time.sleep(0.5)
            self.codes[number] = reply.json()["referral_code"]

    def ask(self, method, number):
        url = f"{self.deployment.gateway}/v1/screenings/{number}"
        return httpx.request(method, url, headers=bearer(self.token), timeout=30)

    def counted(self):
        return self.deployment.counts(self.name).total()

    def await_count(self, n):
        eventually(lambda: self.counted() >= n, 150)
        assert self.counted() == n

    def lost(self):
        """The numbers of those that are reported as lost."""
        reported = {one["referral_code"] for one in self.deployment.losses()}
        return {number for number, code in self.codes.items() if code in reported}

    def await_losses(self, numbers):
        eventually(lambda: self.lost() == set(numbers), 120)

    def await_deletion(self):
        """Wait until the topic holds none of its audio, so that only the store has the results."""
        topic = self.deployment.queue.topic
        eventually(lambda: not any(one.value for one in topic.read(topic.spans().offsets)))
