import signal

from epivox.audio import RATE_HZ
from tests.intake.callers import AsteriskCaller, PlainCaller, narrowband, webhook
from tests.support.deployments import SingleMachine
from tests.support.programs import eventually, free_port


def test_a_full_gateway_refuses_and_a_stopped_one_keeps_what_was_said(service, speech, tmp_path):
    with SingleMachine(tmp_path) as machine:
        machine.audiosocket_port = free_port()
        machine.env = service.env | machine.env | {"EPIVOX_MAX_CALLS": "2"}
        machine.env |= {"EPIVOX_AUDIOSOCKET_PORT": str(machine.audiosocket_port)}
        machine.line_token = machine.start().add_device("line", "north")
        callers = [
            PlainCaller(machine, region="north"),
            AsteriskCaller(machine, AsteriskCaller.register(machine, region="north").text),
        ]
        for caller in callers:
            caller.hear("consent_keys")
            caller.press("1")
        for n, caller in enumerate(callers):
            caller.await_beep()
            caller.talk(narrowband(speech[n * RATE_HZ :][: 15 * RATE_HZ]))

        refused = PlainCaller(machine)
        assert (refused.receive(), refused.socket.close_code) == (None, 1013)
        assert AsteriskCaller.register(machine).status_code == 503
        assert '<Reject reason="busy"/>' in webhook(machine, {"CallSid": "CA1"}).text

        [process] = machine.workers
        process.popen.send_signal(signal.SIGTERM)
        process.popen.wait(30)
        assert "Traceback" not in process.log.read_text()
        process.start()
        eventually(lambda: machine.counts("north")["screened"] == 2, 30)
