INSERT INTO builds (id, recipe, source, visit, clean, micros, slot)
VALUES (5, '935ce6832cbedef34b9e3b2ad9efb70d', '8a78ab97ed6ab7487a8e67bf0c3e95ee7a8fd1f0', 2, 1, 29571, 3);
