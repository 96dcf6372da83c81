"""The classes that teachers and the gate take most care not to lose."""

PEOPLE = {"person", "people", "pedestrian", "rider", "cyclist", "bicyclist", "human", "child", "worker"}
