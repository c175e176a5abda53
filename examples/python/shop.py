"""shop.py ENDPOINT CLIENT_TOKEN accept|decline: a session with two views, and a hang in one."""

import hashlib
import sys
import time
import uuid

import rumprof

APPLICATION_ID = "0f6a3c52-8a3e-4d1b-9b57-1c1f0e6d2a40"


def main(endpoint: str, client_token: str, answer: str) -> None:
    # Nothing is sent while the user has not answered.
    with rumprof.profiling(rumprof.Consent.PENDING, service="shop", application_id=APPLICATION_ID,
                           endpoint=endpoint, client_token=client_token, record_cpu_time=True,
                           continuous_sample_rate=100, app_launch_sample_rate=0.0):
        rumprof.start_session(uuid.uuid4())
        rumprof.watch_thread(threshold_ms=250)
        rumprof.start_view("Home")
        hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 300_000)
        rumprof.set_consent(
            rumprof.Consent.GRANTED if answer == "accept" else rumprof.Consent.DENIED)
        rumprof.start_view("Checkout")
        with rumprof.busy():
            time.sleep(0.8)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
