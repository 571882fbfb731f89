from skilled.plugin.documents import texts_in as texts_in
