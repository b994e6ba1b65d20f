import pytest
from langchain_tests.integration_tests import RetrieversIntegrationTests, ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests

from rover_agent import RoverRetriever, RoverTool


class WithMemory:
    @pytest.fixture(autouse=True)
    def _memory(self, filled):
        self.memory = filled


class ToolSettings(WithMemory):
    @property
    def tool_constructor(self):
        return RoverTool

    @property
    def tool_constructor_params(self):
        return {"memory": self.memory}

    @property
    def tool_invoke_params_example(self):
        return {"action": "find", "query": "cup"}


class TestToolUnit(ToolSettings, ToolsUnitTests):
    pass


class TestToolIntegration(ToolSettings, ToolsIntegrationTests):
    pass


class TestRetriever(WithMemory, RetrieversIntegrationTests):
    @property
    def retriever_constructor(self):
        return RoverRetriever

    @property
    def retriever_constructor_params(self):
        return {"memory": self.memory, "min_score": 0}

    @property
    def retriever_query_example(self):
        return "cup"
