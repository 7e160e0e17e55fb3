"""Sends the messages {"id": 1, "bucket": 1} to {"id": COUNT, ...} to a topic, at a steady rate."""

import json
import sys
import time

from confluent_kafka import Producer

MESSAGES_PER_SECOND = 5000


def main(broker: str, topic: str, count: int) -> None:
    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True})
    for number in range(1, count + 1):
        producer.produce(topic, json.dumps({"id": number, "bucket": number % 10}))
        if number % (MESSAGES_PER_SECOND // 10) == 0:
            producer.flush()
            time.sleep(0.1)
    if producer.flush(30):
        sys.exit("some messages were not sent")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
