from .engine import CompiledEngine as CompiledEngine
