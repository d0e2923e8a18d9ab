"""The least that answers a message on the same two SDKs: no storage, gate or streaming."""

import os

import openai
from telegram.ext import ApplicationBuilder, MessageHandler, filters

BALANCE = {"name": "balance", "description": "Tell the balance.", "parameters": {"type": "object"}}
completions = openai.AsyncOpenAI().chat.completions


async def on_text(update, context):
    said = context.chat_data.setdefault("said", [])
    calls, pending = True, [{"role": "user", "content": update.message.text}]
    while calls:
        said += pending
        [choice] = (
            await completions.create(
                model="scripted", messages=said, tools=[{"type": "function", "function": BALANCE}]
            )
        ).choices
        said.append(choice.message.to_dict())
        calls = choice.message.tool_calls or []
        pending = [{"role": "tool", "tool_call_id": call.id, "content": "4217"} for call in calls]
    await update.effective_chat.send_message(choice.message.content)


if __name__ == "__main__":
    bot = (
        ApplicationBuilder()
        .base_url(f"{os.environ['TELEGRAM_API_URL']}/bot")
        .token(os.environ["TELEGRAM_BOT_TOKEN"])
        .concurrent_updates(256)
        .build()
    )
    bot.add_handler(MessageHandler(filters.TEXT, on_text))
    bot.run_polling()
