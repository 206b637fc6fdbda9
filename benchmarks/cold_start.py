"""Does a run that starts on an idle GPU agree with one straight after? And how near is `tuned` softmax to PyTorch?"""

import time

from benchmarks import torch_peer
from benchmarks.common import fresh_process, met

IDLE_S = 10


def main():
    time.sleep(IDLE_S)
    idle, again = ({row["variant"]: row for row in fresh_process("softmax", "--preset", "large")[0]} for _ in range(2))
    print(idle["tuned"]["adapter"], idle["tuned"]["driver"])
    for name in idle:
        first, second = (float(rows[name]["gpu_us"]) for rows in (idle, again))
        change = first / second - 1
        print(
            f"{name}: {idle[name]['check']}, {first:.1f} µs from idle, {second:.1f} µs after: "
            f"{change:+.2%}, {met(abs(change) <= 0.03)}"
        )
    if torch_peer.available():
        theirs = torch_peer.softmax(16384, 4096)
        share = float(again["tuned"]["gpu_us"]) / theirs
        print(f"torch.softmax: {theirs:.1f} µs; tuned takes {share:.2f} of that, {met(share <= 0.85)}")


if __name__ == "__main__":
    main()
