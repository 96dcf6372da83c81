from adapt_core.training.time_left import RunClock


def test_the_time_left_spans_all_stages():
    clock = RunClock(steps=100, afterwards="the gate")
    assert clock.while_labelling(0.25, 10) == "over 0:00:30 left, then the gate"
    clock.stage_ended(0, 40)
    assert clock.while_training(10, 20) == "about 0:03:00 left, then the gate"
    clock.stage_ended(60, 120)
    assert clock.while_training(10, 10) == "about 0:00:30 left, then the gate"


def test_later_rounds_add_their_labelling():
    clock = RunClock(steps=100, labellings_to_come=2)
    clock.while_labelling(1, 30)
    assert clock.while_training(40, 40) == "about 0:02:00 left"


def test_the_nearer_limit_counts():
    clock = RunClock(steps=1000, minutes=2)
    assert clock.while_labelling(0.5, 10) == "at most 0:01:50 left"
    clock.stage_ended(0, 20)
    assert clock.while_training(10, 10) == "about 0:01:30 left"


def test_a_slow_first_step_does_not_set_the_pace():
    clock = RunClock(steps=1002)
    clock.warmed_up(27)
    assert clock.while_training(2, 27.05) == "about 0:00:50 left"
    clock.stage_ended(2, 27.05)
    assert clock.while_training(500, 100) == "about 0:01:40 left"
