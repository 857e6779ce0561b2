"""Prints the argument names that the installed libraries take, by the form that describes them."""

import inspect
import json

import botocore.session
import litellm
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrock, ChatBedrockConverse
from litellm.types.router import LiteLLMParamsTypedDict
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModelSettings
from pydantic_ai.models.bedrock import BedrockModelSettings


def fields(*classes):
    return [name for each in classes for key, field in each.model_fields.items() for name in (key, field.alias)]


def parameters(function):
    return list(inspect.signature(function).parameters)


def members(shape, depth=1):
    inside = getattr(shape, "members", {})
    return [*inside, *(name for each in inside.values() if depth for name in members(each, depth - 1))]


bedrock = botocore.session.get_session().get_service_model("bedrock-runtime")
settings = [*AnthropicModelSettings.__annotations__, *BedrockModelSettings.__annotations__]
names = {
    "ChatAnthropic": fields(ChatAnthropic),
    "ChatBedrock": fields(ChatBedrock, ChatBedrockConverse),
    "langchain structured": parameters(ChatAnthropic.with_structured_output),
    "completion": [
        *parameters(litellm.completion),
        *litellm.all_litellm_params,
        *LiteLLMParamsTypedDict.__annotations__,
    ],
    "pydantic-ai settings": settings,
    "Agent": parameters(Agent.__init__),
    "Agent run": parameters(Agent.run),
    "converse": members(bedrock.operation_model("Converse").input_shape),
    "invoke_model": members(bedrock.operation_model("InvokeModel").input_shape),
}
print(json.dumps(names))
