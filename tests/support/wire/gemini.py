"""Gemini's generateContent."""

import base64

from support.wire.base import event, fresh, halves, is_object, require, signature, written

STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 503: "UNAVAILABLE"}
# What Google's docs prescribe for a call that Gemini did not make.
FOREIGN = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")


class Gemini:
    model = "google:gemini-3.8-flash"
    path = ":streamGenerateContent"
    key_variable, url_variable, url_path = "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""
    key_header, key_prefix = "X-Goog-Api-Key", ""
    history = "contents"
    too_long = (400, "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", None)
    overloaded = (503, "The model is overloaded. Please try again later.", None)
    no_credit = (402, "Your prepayment credits are depleted.", None)
    bad_key = (400, "API key not valid. Please pass a valid API key.", None)
    bad_model = (404, "models/x is not found for API version v1beta.", None)

    def check(self, request):
        contents = request["contents"]
        require(contents[0]["role"] == contents[-1]["role"] == "user", "the user speaks first and last")
        waiting = []
        for content in contents:
            parts = content["parts"]
            require(parts and all(part.get("text") != "" or len(part) > 1 for part in parts), "a part is empty")
            answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            require(sorted(answered) == sorted(waiting), "responses do not match the calls of the turn before")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            require(all(isinstance(part["functionCall"]["args"], dict) for part in calls), "args is not an object")
            if calls:
                thought = "".join(part["text"] for part in parts if part.get("thought"))
                sent = calls[0].get("thoughtSignature", "")
                valid = sent == signature(thought or "-") or base64.urlsafe_b64decode(sent) in FOREIGN
                require(valid, "the first call of a step lacks its thought signature")

    def error(self, status, text, code):
        fault = {"code": status, "message": text, "status": STATUSES.get(status, "FAILED_PRECONDITION")}
        if code:
            fault["details"] = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": code}]
        return {"error": fault}

    def failure(self):
        return event(self.error(500, "An internal error has occurred.", None))

    def events(self, request, reply, usage):
        thought, calls = reply.get("thinking", ""), reply.get("calls", ())
        parts = [{"text": piece, "thought": True} for piece in halves(thought)]
        parts += [{"text": piece} for piece in halves(reply.get("text", ""))]
        # Gemini sends a call whole or not at all.
        whole = [call for call in calls if is_object(written(call))]
        for call in whole:
            fields = {"name": call["name"], "args": call.get("arguments", {})}
            parts.append({"functionCall": fields | ({"id": call["id"]} if "id" in call else {})})
        if whole:
            parts[-len(whole)]["thoughtSignature"] = signature(thought or "-")
        reason = (
            "MAX_TOKENS" if reply.get("cut_off") else "STOP" if len(whole) == len(calls) else "MALFORMED_FUNCTION_CALL"
        )
        head = {"modelVersion": self.model.partition(":")[2], "responseId": fresh("")}
        body = [event(head | {"candidates": [{"content": {"role": "model", "parts": [part]}}]}) for part in parts]
        end = head | {"candidates": [{"content": {"role": "model", "parts": [{"text": ""}]}, "finishReason": reason}]}
        if usage:
            end["usageMetadata"] = {
                "promptTokenCount": usage["input"],
                "cachedContentTokenCount": usage["cached"],
                "candidatesTokenCount": usage["output"],
                "totalTokenCount": usage["input"] + usage["output"],
            }
        return body, [event(end)]
