"""A receiver of notifications in memory."""

from asbuilt.notify.model import Answer, Delivery


class Chat:
    def __init__(self, world):
        self._world = world
        self.messages, self.down = [], False

    def check(self, url):
        return Answer(Delivery.DONE)

    def send(self, url, message):
        if self.down:
            return Answer(Delivery.FAILED, "cannot be reached")
        self.messages.append(message)
        self._world.count("notifications")
        self._world.wrote(f"{url} is told that {message.title}")
        return Answer(Delivery.DONE)
