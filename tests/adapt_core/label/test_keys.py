from adapt_core.label.keys import keys_for
from panoseg.images.class_ids import CITYSCAPES_CLASSES


def test_a_class_gets_a_free_initial_or_else_a_digit():
    assert keys_for(["Path", "grass", "pallet", "parked car", "草"]) == ["p", "g", "1", "c", "2"]


def test_many_classes_have_a_key_each_and_keep_it_when_more_come():
    keys = keys_for([*CITYSCAPES_CLASSES, *(f"thing {number}" for number in range(50))])
    assert len(set(keys[:61]) - {"", "0"}) == 61
    assert set(keys[61:]) == {""}
    assert keys[:19] == keys_for(CITYSCAPES_CLASSES)
