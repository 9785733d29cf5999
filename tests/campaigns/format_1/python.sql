PRAGMA application_id = 1297040213;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL,
                     experiment TEXT NOT NULL, outcome TEXT, id TEXT, refers_to INTEGER);
INSERT INTO "events" VALUES(1,'2027-01-04T16:22:22+00:00','result','assay','0.4','first',NULL);
INSERT INTO "events" VALUES(2,'2027-01-04T16:22:22+00:00','result','assay','3.0',NULL,NULL);
INSERT INTO "events" VALUES(3,'2027-01-04T16:22:23+00:00','undo','assay',NULL,NULL,2);
INSERT INTO "events" VALUES(4,'2027-01-04T16:22:24+00:00','result','assay','-0.9',NULL,4);
INSERT INTO "events" VALUES(5,'2027-01-04T16:22:24+00:00','result','assay','0.2',NULL,4);
INSERT INTO "events" VALUES(6,'2027-01-04T16:22:24+00:00','rule-out','trial n=16',NULL,NULL,NULL);
CREATE TABLE files (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL,
                    PRIMARY KEY (name, part));
INSERT INTO "files" VALUES('files/dose.py',0,X'66726F6D20706174686C696220696D706F727420506174680A0A696D706F72742073686170650A0A5343414C45203D20666C6F6174285061746828227363616C652E74787422292E726561645F746578742829290A0A0A646566206C6F7373286566666563742C206F70657261746F72293A0A2020202072657475726E205343414C45202A2073686170652E7371756172656428656666656374202D206F70657261746F72290A');
INSERT INTO "files" VALUES('files/scale.txt',0,X'330A');
INSERT INTO "files" VALUES('files/shape.py',0,X'64656620737175617265642878293A0A2020202072657475726E2078202A20780A');
CREATE TABLE study (contents TEXT NOT NULL);
INSERT INTO "study" VALUES('{"model": {"kind": "python", "file": {"$file": "files/dose.py"}, "include": [{"$file": "files/scale.txt"}], "parameters": {"effect": {"mixture": [{"distribution": "normal", "arguments": {"mean": -0.5, "sd": 1.0}}, {"distribution": "normal", "arguments": {"mean": 0.5, "sd": 1.0}}]}}, "operators": [-1, 0, 1], "cost": "loss", "experiments": [{"name": "assay", "repeatable": true, "normal": "effect", "sd": 2.0}, {"name": "trial", "normal": "effect", "sd": 2.0, "sizes": [4, 16]}], "vectorized": true}, "title": "study"}');
COMMIT;
