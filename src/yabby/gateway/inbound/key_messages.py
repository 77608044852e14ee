"""`KeyMessages`: deletes an owner's message that held a key, where the chat app allows it, and tells the owner."""

from dataclasses import dataclass

from yabby.channels import Channel, ChannelError, DeletesInbound, Inbound
from yabby.core.messages import OWNER
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier


@dataclass
class KeyMessages:
    _process: HostProcess
    _notifier: Notifier

    def follow_up(self, channel: Channel | None, message: Inbound, agent: str, chat: Address, stored: Notice) -> None:
        """`stored` says what has become of the key. A message with a file stays, since the file would go with it."""

        async def delete_and_tell() -> None:
            outcome = Notice("I cannot delete your message here, so please delete it yourself.")
            try:
                if isinstance(channel, DeletesInbound) and not message.attachments:
                    await channel.delete_inbound(message)
                    outcome = Notice("I have deleted your message from the chat.")
            except ChannelError:
                pass
            finally:
                seen = Notice("Others in {chat} may have seen it, so make a new one.", chat=chat)
                notice = Notice.sentences(stored, outcome, seen if message.in_group else None)
                self._notifier.send(notice, agent, chat if chat.private else OWNER)

        self._process.tasks.start(delete_and_tell())
