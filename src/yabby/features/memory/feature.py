"""Registers the memory feature."""

from yabby.features.feature import Feature
from yabby.features.memory.forget import Forget
from yabby.features.memory.reflection_job import Reflect, ReflectionJob, Reflections
from yabby.features.memory.self_files import WorkspaceSelfFiles
from yabby.features.memory.service import MemoryService
from yabby.features.memory.session_memory import SessionMemory
from yabby.features.memory.subjects.update import SubjectPages
from yabby.features.memory.tools import MemorySearch, Remember

FEATURE = Feature(
    tools=[MemorySearch, Remember],
    requests=[Forget, Reflect],
    services=[MemoryService, SubjectPages, Reflections, ReflectionJob],
    private_turn_services=[SessionMemory, WorkspaceSelfFiles],
)
