"""The soak's stand-ins, which keep only what it counts, and a bot that starts quickly."""

import multiprocessing
import os
import re
import sys
from collections import defaultdict

from tests.standins.model import Answer, Model
from tests.standins.telegram import Telegram
from tests.standins.world import World

AMOUNT = re.compile(r"amount\W+(\d+)")
# Imports are most of a start, so every bot is forked from one process that has done them.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        __name__,
        "bot.cli.main",
        "bot.providers.openai_chat",
        "bot.telegram.incoming.polling",
        "bot.runtime.telegram_side",
        "anyio._backends._asyncio",
        "httpcore",
        "httpcore2",
        "truststore",
        "openai.resources.chat",
        "openai.resources.models",
    ]
)


class Tally:
    """Takes the place of a list of every request, which would outgrow the memory."""

    count = 0

    def append(self, _):
        self.count += 1


class IndexedTelegram(Telegram):
    def __init__(self):
        super().__init__()
        self.calls = Tally()
        self.cards = defaultdict(list)  # every copy, by chat and amount

    def _send(self, params):
        wire = super()._send(params)
        message = self.chats[int(params["chat_id"])][-1]
        if amount := AMOUNT.search(message.text):
            self.cards[message.chat, int(amount[1])].append(message)
        return wire


class ReportingModel(Model):
    """Names each payment whose result it has just been given, so no two replies are alike."""

    def __init__(self):
        super().__init__()
        self.requests, self.views = Tally(), Tally()
        self.read = set()  # the tags of the messages that have reached it

    def _step(self, view):
        answer = super()._step(view)
        self.read.add(answer.text.split()[-1])
        if answer.calls:
            return answer
        last = max((n for n, t in enumerate(view.messages) if t.role == "assistant"), default=0)
        amounts = []
        for turn in view.messages[last + 1 :]:
            if turn.role != "tool":
                amounts += AMOUNT.findall(turn.text)
            elif "awaiting approval" not in turn.text and "Still running" not in turn.text:
                amounts.append(view.messages[last].calls[turn.answers].arguments["amount"])
        return Answer(answer.text + "".join(f", ended {amount}." for amount in amounts))


def signoff_run(home, env, log):
    from bot.cli.main import main

    os.chdir(home)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv = ["signoff", "run"]
    main()


class ForkedWorld(World):
    """`signoff run` in a process of its own. Stopping it is kill -9."""

    process = None

    def launch(self):
        self.process = FORKS.Process(target=signoff_run, args=(self.home, self.env, self.log))
        self.process.start()

    async def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.process.close()
            self.process = None

    def has_died(self):
        return not self.process.is_alive()
