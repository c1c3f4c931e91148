from spectragate.messaging.receipts import Receipts
from spectragate.messaging.session import Message


class SlowToSubscribe:
    """A 3.1.1 broker that echoes only once it has got round to the subscription, as amqtt may."""

    mqtt5 = False
    listening = False

    def subscribe(self, topic, receive, done, qos):
        self.receive, self.subscribed = receive, done

    def publish(self, message, done):
        done(None)
        if self.listening:
            self.receive(message)


def test_a_message_that_would_overtake_the_subscription_is_not_taken_for_denied():
    broker, outcomes = SlowToSubscribe(), []
    receipts = Receipts(broker, ["event"])
    receipts.publish(Message("event", b"{}"), outcomes.append)
    broker.listening = True
    broker.subscribed(None)
    receipts.settle()
    assert outcomes == [None]
