"""OpenAI's chat completions, and the dialects of OpenRouter and Ollama."""

import re

from support.wire.base import event, fresh, halves, is_object, require, signature, written


class Chat:
    model = "openai-chat:gpt-4o"
    path = "/v1/chat/completions"
    key_variable, url_variable, url_path = "OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"
    key_header, key_prefix = "Authorization", "Bearer "
    history = "messages"
    too_long = (400, "This model's maximum context length is 128000 tokens.", "context_length_exceeded")
    overloaded = (503, "The engine is currently overloaded.", None)
    no_credit = (429, "You exceeded your current quota.", "insufficient_quota")
    bad_key = (401, "Incorrect API key provided", "invalid_api_key")
    bad_model = (404, "The model `x` does not exist or you do not have access to it.", "model_not_found")

    def check(self, request):
        require(request["stream"] and request["messages"], "a streamed request with messages is expected")
        require(request.get("tools") or "tool_choice" not in request, "tool_choice needs tools")
        require(request.get("tools") != [], "tools is empty")
        waiting, seen = set(), set()
        for message in request["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, f"{message['tool_call_id']} answers no call")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, f"{waiting} have no result")
            require(message.get("content") or message.get("tool_calls"), "a message is empty")
            for call in message.get("tool_calls", ()):
                require(0 < len(call["id"]) <= 40 and call["id"] not in seen, f"bad call id {call['id']!r}")
                require(re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII), "bad function name")
                require(is_object(call["function"]["arguments"]), "arguments are not a JSON object")
                waiting.add(call["id"])
                seen.add(call["id"])
        require(not waiting, f"{waiting} have no result")

    def error(self, status, text, code):
        return {"error": {"message": text, "type": code or "invalid_request_error", "param": None, "code": code}}

    def failure(self):
        return event({"error": {"message": "The server had an error.", "type": "server_error"}})

    def thinking(self, thought):
        return []

    def events(self, request, reply, usage):
        head = {"id": fresh("chatcmpl-"), "object": "chat.completion.chunk", "created": 1, "model": request["model"]}
        head |= self.extra
        deltas = [{"role": "assistant", "content": ""}]
        deltas += self.thinking(reply["thinking"]) if "thinking" in reply else []
        deltas += [{"content": piece} for piece in halves(reply.get("text", ""))]
        for index, call in enumerate(reply.get("calls", ())):
            opening = {"id": call.get("id", fresh("call_")), "type": "function"}
            opening["function"] = {"name": call["name"], "arguments": ""}
            pieces = [{"function": {"arguments": piece}} for piece in halves(written(call))]
            deltas += [{"tool_calls": [{"index": index} | piece]} for piece in (opening, *pieces)]
        finish = "length" if reply.get("cut_off") else "tool_calls" if reply.get("calls") else "stop"
        body = [event(head | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]}) for d in deltas]
        end = [event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})]
        if usage:
            counts = {"prompt_tokens": usage["input"], "completion_tokens": usage["output"]}
            counts["total_tokens"] = usage["input"] + usage["output"]
            counts["prompt_tokens_details"] = {"cached_tokens": usage["cached"]}
            end.append(event(head | {"choices": [], "usage": counts}))
        return body, [*end, "data: [DONE]\n\n"]

    @property
    def extra(self):
        return {}


class OpenRouter(Chat):
    model = "openrouter:anthropic/claude-sonnet-5.6"
    key_variable, url_variable = "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL"
    too_long = (400, "This endpoint's maximum context length is 200000 tokens.", None)
    overloaded = (502, "Provider returned error", None)
    no_credit = (402, "Insufficient credits.", None)
    bad_model = (400, "x is not a valid model ID", None)

    def check(self, request):
        super().check(request)
        for message in request["messages"]:
            for detail in message.get("reasoning_details", ()):
                require(detail["signature"] == signature(detail["text"]), "a reasoning block was changed")

    def error(self, status, text, code):
        return {"error": {"code": status, "message": text}}

    def failure(self):
        choice = {"index": 0, "delta": {"content": ""}, "finish_reason": "error"}
        return event({"id": "gen-1", "error": {"code": 502, "message": "Provider disconnected"}, "choices": [choice]})

    def thinking(self, thought):
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        deltas = [{"reasoning": piece, "reasoning_details": [detail | {"text": piece}]} for piece in halves(thought)]
        return [*deltas, {"reasoning_details": [detail | {"signature": signature(thought)}]}]

    @property
    def extra(self):
        return {"provider": "Anthropic"}


class Ollama(Chat):
    model = "ollama:qwen3:8b"
    key_variable, url_variable = "OLLAMA_API_KEY", "OLLAMA_BASE_URL"
    too_long = (400, "the input length exceeds the context length", None)
    overloaded = (503, "server busy, please try again. maximum pending requests exceeded", None)
    bad_model = (404, "model 'x' not found", None)

    def thinking(self, thought):
        return [{"reasoning": piece} for piece in halves(thought)]
